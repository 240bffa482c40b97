#pragma once

#include "blocks/durable_block.h"
#include "blocks/fec_api.h"
#include "blocks/polar_stream.h"
#include <gnuradio/blindrx/fec/polar_decoder.h>

#include <atomic>
#include <deque>
#include <map>
#include <optional>

namespace gr::blindrx
{

/// Soft bits in, of any scale and positive for 1; payload bits out, one a byte.
///
/// The message port `code` takes the dictionary that polar_stream describes. A code holds from
/// its `start`, or from the oldest item still held. Words that end before `start` keep the earlier
/// code. Without a code the block holds the latest `backlog` items, and may drop older ones.
///
/// A recogniser on the same stream paces the block through the same port, so that the result does
/// not depend on which thread is faster. These keys may come alone, or with a code:
///
///   examined  items that the recogniser has read. It sends 0 from start(), which GNU Radio runs
///             before any work, and the new count at the end of EVERY call of work(), after any
///             code that it found in them.
///   settled   optional, beside `examined`: no later code will start before this item. The default
///             is `examined`. A recogniser that is slow to notice a change holds it back.
///   starts    u64vector: the next words of the latest code, if that is `listed`. They are decoded
///             at once, settled or not.
///   readings  u8vector, one for each of `starts`. With 4 set, the bits of each pair change places.
///             Then 1 negates the first of each pair, and 2 the second.
///   finished  true, from stop(), after any last code.
///   resumed   from start(): its own index of the first item that it will read. That is 0 for a
///             new stream. After unlock() it has missed items, which this block has not.
///
/// From the first `examined` until `finished`, the block decodes only what is settled or more than
/// `backlog` behind `examined`, drops only the latter, and does not end while it holds anything.
///
/// A word's first bit carries the tags of its input and of the gap before it, `crc_ok` if the code
/// has a CRC, and `polar_code`, with the message, if it is the first word after one.
class polar_decoder : public durable_block
{
public:
    static constexpr int default_backlog = 1 << 22, max_backlog = 1 << 26;

    /// `soft_type` is "float" or "int8". A `backlog` of 0 is `default_backlog` without a code, and
    /// with one just enough for full batches.
    static std::shared_ptr<polar_decoder> make(const polar_stream& stream = {}, int list_size = 1,
                                               bool adaptive = true,
                                               const std::string& soft_type = "float",
                                               int backlog = 0);

    polar_decoder(const polar_stream& stream, int list_size, bool adaptive, bool takes_int8,
                  int backlog);

    /// Words decoded, and those among them that failed their CRC or were erased.
    uint64_t words() const { return d_words; }
    uint64_t failed_words() const { return d_failed_words; }
    /// Items let go while there was no code.
    uint64_t dropped_items() const { return d_dropped_items; }

    bool check_topology(int inputs, int outputs) override;
    bool start() override;

private:
    int needs(int port) const override;
    void run(int room, const gr_vector_int& available, const gr_vector_const_void_star& in,
             gr_vector_void_star& out) override;
    void begin_stream() override;
    /// Returns the number of bits written.
    int step(const void* in, int available, std::span<uint8_t> out);

    struct word {
        uint64_t start;
        uint8_t reading;
    };
    struct announcement {
        polar_stream stream;
        pmt::pmt_t message;
        std::deque<word> listed = {};
    };
    struct input_state {
        int available, capacity;
        bool ended;
    };

    void on_message(const pmt::pmt_t& message);
    void list_words(const pmt::pmt_t& message);
    /// An index of the recogniser's as one of ours.
    uint64_t own_index(uint64_t index) const;
    void resume(uint64_t index);
    void adopt(const announcement& next);
    input_state input() const;

    /// Fills d_found with up to `most` words that lie within [from, to).
    void find_words(uint64_t from, uint64_t to, size_t most);
    /// Decodes the words of d_found, and returns the number of bits written.
    int deliver(const void* in, std::span<uint8_t> out);
    template <class Soft>
    void decode(const Soft* in, std::span<uint8_t> payloads);
    void tag_words();
    int hand_out(std::span<uint8_t> out);
    void skip_to(uint64_t index);
    void wait_for_more(int seen);

    int d_list_size;
    bool d_adaptive, d_takes_int8;
    int d_backlog;

    announcement d_current;
    std::deque<announcement> d_coming;
    std::optional<fec::polar_decoder> d_decoder;
    bool d_paced = false;
    uint64_t d_examined = 0, d_settled = 0;
    /// The items that came before the latest start(), and those whose tags have been passed on.
    uint64_t d_before_start = 0, d_tagged = 0;
    long d_writer = -1;
    /// From each of the recogniser's indices on, how many items it has missed.
    std::map<uint64_t, uint64_t> d_missed;
    /// Items that must be waiting before another call of general_work is worth while.
    int d_needed = 1;

    std::vector<word> d_found;
    std::vector<gr::tag_t> d_tags;
    std::vector<uint8_t> d_crc_ok;
    std::tuple<std::vector<float>, std::vector<int8_t>> d_gathered;
    /// The rest of a word that did not fit the output.
    std::vector<uint8_t> d_unsent;
    pmt::pmt_t d_crc_key = pmt::intern("crc_ok");
    std::atomic<uint64_t> d_words = 0, d_failed_words = 0, d_dropped_items = 0;
};

/// The same decoder as an object for gr-fec's blocks, which pass it one word at a time.
gr::fec::generic_decoder::sptr polar_fec_decoder(const std::shared_ptr<const fec::polar_code>& code,
                                                 int list_size = 1, bool adaptive = true);

} // namespace gr::blindrx
