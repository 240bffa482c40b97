// A polar code as keys of a PMT dictionary, which `PolarCode.message` writes. All functions throw
// std::invalid_argument, naming the key at fault.
#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>
#include <pmt/pmt.h>

#include <memory>

namespace gr::blindrx
{

/// The keys are the parameters of `fec::polar_code` and the fields of `fec::polar_chain`, with
/// `crc` for the CRC's name. Lists of bits are u8vectors and other lists s32vectors. Only `length`
/// and `info_positions` are required, and a `length` of 0 gives null.
std::shared_ptr<const fec::polar_code> polar_code_in(const pmt::pmt_t& message);

/// False if absent.
bool flag_in(const pmt::pmt_t& message, const std::string& key);
/// Empty if absent.
std::string name_in(const pmt::pmt_t& message, const std::string& key);

} // namespace gr::blindrx
