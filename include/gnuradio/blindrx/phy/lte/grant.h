#pragma once

#include <gnuradio/blindrx/phy/carrier.h>

#include <cstdint>

namespace gr::blindrx::phy::lte
{

constexpr int prb_subcarriers = 12, slot_symbols = 7, frame_subframes = 10;
/// Subframes after which the frame number wraps.
constexpr int ttis = 10240;

/// A cell's bandwidth, its identity, and what it tells its devices about pilots.
struct cell {
    int bandwidth_prb = 6, fft_size = 128;
    int cell_id = 0, delta_ss = 0;
    /// The index that higher layers signal, 0 to 7.
    int cyclic_shift = 0;
    bool group_hopping = false, sequence_hopping = false;
};

/// The control fields of a PUSCH transmission.
enum control_kind { harq_ack, rank_indicator, channel_quality };

/// One PUSCH transmission.
struct grant {
    /// Counts subframes without wrapping.
    int64_t subframe = 0;
    /// The subframe in which its transport block was first sent.
    int64_t first_subframe = 0;
    /// The transport block's size in bits, or 0 if that is not known.
    int32_t tbs = 0;
    uint16_t rnti = 0;
    /// Subcarriers times data symbols of the block's first transmission, by which control
    /// information is sized.
    uint16_t initial_elements = 0;
    /// For each slot.
    std::array<uint8_t, 2> prb_start = {};
    uint8_t prb_count = 1, bits_per_symbol = 2, rv = 0;
    /// The index in the DCI, 0 to 7.
    uint8_t dci_cyclic_shift = 0;
    /// Whether the last symbol is left to SRS.
    bool shortened = false;
    /// By `control_kind`: the bits of each field, and the index of its offset (TS 36.213 8.6.3).
    std::array<uint8_t, 3> control_bits = {}, beta = {};

    int subcarriers() const { return prb_subcarriers * prb_count; }
    int data_symbols() const { return max_symbols - 2 - shortened; }
    bool hops() const { return prb_start[0] != prb_start[1]; }
};

} // namespace gr::blindrx::phy::lte
