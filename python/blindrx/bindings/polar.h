#pragma once

#include "bindings.h"

#include <gnuradio/blindrx/fec/polar_code.h>

/// The kernel of a PolarCode, or null for None.
std::shared_ptr<const gr::blindrx::fec::polar_code> kernel_of(const py::object& code);

void bind_polar_decoder(py::module& blocks);
