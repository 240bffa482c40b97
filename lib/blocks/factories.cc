#include <gnuradio/blindrx/blocks.h>

#include "blocks/burst_sync.h"
#include "blocks/polar_decoder.h"
#include "blocks/polar_encoder.h"
#include "blocks/pusch_receiver.h"
#include "blocks/scfdma_demodulator.h"
#include "blocks/turbo_decoder.h"
#include "blocks/turbo_encoder.h"
#include "uplink/checked_schedule.h"

namespace gr::blindrx
{

using phy::lte::cell, phy::lte::grant;

gr::block_sptr make_turbo_encoder(int block_size, const std::string& crc)
{
    return turbo_encoder::make(block_size, crc);
}

gr::block_sptr make_turbo_decoder(int block_size, int iterations, const std::string& crc)
{
    return turbo_decoder::make(block_size, iterations, crc);
}

gr::block_sptr make_polar_encoder(const std::shared_ptr<const fec::polar_code>& code)
{
    return polar_encoder::make(code);
}

gr::block_sptr make_polar_decoder(const std::shared_ptr<const fec::polar_code>& code, int list_size)
{
    return polar_decoder::make({code}, list_size);
}

gr::block_sptr make_burst_sync(const cell& cell, std::vector<grant> grants, int antennas)
{
    return burst_sync::make(checked_schedule(cell, std::move(grants)), antennas);
}

gr::block_sptr make_scfdma_demodulator(const cell& cell, int antennas)
{
    return gnuradio::make_block_sptr<scfdma_demodulator>(checked_schedule(cell, {})->carrier(),
                                                         antennas);
}

gr::block_sptr make_pusch_receiver(const cell& cell, std::vector<grant> grants, int antennas)
{
    return gnuradio::make_block_sptr<pusch_receiver>(checked_schedule(cell, std::move(grants)),
                                                     antennas);
}

} // namespace gr::blindrx
