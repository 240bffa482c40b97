// The backlog is GNU Radio's own input buffer, made large and consumed late. Words are decoded
// where they lie, and their tags stay with them.
#include <gnuradio/blindrx/blocks/polar_decoder.h>
#include <gnuradio/blindrx/require.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace gr::blindrx
{
namespace
{

/// Input for one call: enough to fill the vector lanes and hide the scheduler's cost.
constexpr int batch_items = 1 << 19;
/// Codes that may wait for their start.
constexpr size_t max_coming = 1024;

uint64_t behind(uint64_t index, uint64_t distance)
{
    return index - std::min(index, distance);
}

float opposite(float soft)
{
    return -soft;
}

int8_t opposite(int8_t soft)
{
    return -std::max<int8_t>(soft, -INT8_MAX);
}

} // namespace

std::shared_ptr<polar_decoder> polar_decoder::make(const polar_framing& framing, int list_size,
                                                   bool adaptive, const std::string& soft_type,
                                                   int backlog)
{
    require(soft_type == "float" || soft_type == "int8",
            "soft_type must be 'float' or 'int8', not '", soft_type, "'");
    return gnuradio::make_block_sptr<polar_decoder>(framing, list_size, adaptive,
                                                    soft_type == "int8", backlog);
}

polar_decoder::polar_decoder(const polar_framing& framing, int list_size, bool adaptive,
                             bool takes_int8, int backlog)
    : gr::block("polar_decoder", io_signature::make(1, 1, takes_int8 ? 1 : sizeof(float)),
                io_signature::make(1, 1, 1)),
      d_list_size(list_size), d_adaptive(adaptive), d_takes_int8(takes_int8),
      d_backlog(backlog ? backlog : (framing.code ? batch_items : default_backlog))
{
    fec::polar_decoder::check_list_size(list_size);
    require(backlog >= 0 && backlog <= max_backlog, "backlog must be 0 to ", max_backlog,
            " items, not ", backlog);
    framing.check();
    adopt({framing, nullptr});

    // GNU Radio gives the input buffer of a decimator room for twice its ratio.
    set_relative_rate(1, std::max(d_backlog, batch_items));
    set_min_output_buffer(0, 2L * batch_items);
    set_tag_propagation_policy(TPP_DONT);
    const pmt::pmt_t port = pmt::intern("code");
    message_port_register_in(port);
    set_msg_handler(port, [this](const pmt::pmt_t& message) { on_message(message); });
}

void polar_decoder::on_message(const pmt::pmt_t& message)
{
    d_needed = std::min(d_needed, 1);
    try {
        require(pmt::is_dict(message), "it is not a dictionary");
        const auto has = [&](const char* key) {
            return pmt::dict_has_key(message, pmt::intern(key));
        };
        if (has("examined")) {
            d_examined = count_in(message, "examined", 0);
            d_settled = count_in(message, "settled", d_examined);
            d_paced = true;
        }
        if (pmt::is_true(pmt::dict_ref(message, pmt::intern("finished"), pmt::PMT_F)))
            d_paced = false;
        if (!has("length") && (has("examined") || has("finished")))
            return;

        const auto framing = polar_framing::from_message(message);
        while (!d_coming.empty() && d_coming.back().framing.start >= framing.start)
            d_coming.pop_back();
        require(d_coming.size() < max_coming, max_coming, " codes already wait for their start");
        d_coming.push_back({framing, message});
    } catch (const std::exception& error) {
        GR_LOG_WARN(d_logger, std::string("ignored a message on port 'code': ") + error.what());
    }
}

void polar_decoder::adopt(const announcement& next)
{
    d_current = next;
    d_decoder.reset();
    if (next.framing.code)
        d_decoder.emplace(next.framing.code, d_list_size, d_adaptive);
}

polar_decoder::input_state polar_decoder::input() const
{
    const auto reader = detail()->input(0);
    const gr::thread::scoped_lock lock(*reader->mutex());
    return {reader->items_available(), reader->max_possible_items_available(), reader->done()};
}

// Asking for more than can ever come would end the block, with words still waiting for a message.
void polar_decoder::forecast(int, gr_vector_int& ninput_items_required)
{
    const input_state in = input();
    const int possible = in.ended ? std::max(in.available, 1) : in.capacity;
    ninput_items_required[0] = std::min(d_needed, possible);
}

int polar_decoder::general_work(int noutput_items, gr_vector_int& ninput_items,
                                gr_vector_const_void_star& input_items,
                                gr_vector_void_star& output_items)
{
    const std::span out(static_cast<uint8_t*>(output_items[0]), noutput_items);
    d_needed = 1;
    if (!d_unsent.empty())
        return hand_out(out);

    const uint64_t first = nitems_read(0), end = first + ninput_items[0];
    for (; !d_coming.empty() && d_coming.front().framing.start <= first; d_coming.pop_front())
        adopt(d_coming.front());
    const uint64_t change = d_coming.empty() ? UINT64_MAX : d_coming.front().framing.start;
    const uint64_t expired =
        behind(d_paced ? d_examined : end, std::min(d_backlog, input().capacity / 2));
    const uint64_t ready = std::min({end, change, d_paced ? std::max(d_settled, expired) : end});

    uint64_t keep = std::min(expired, ready);
    if (d_decoder) {
        const fec::polar_code& code = d_decoder->code();
        const size_t fit = std::max<size_t>(1, out.size() / code.payload_bits());
        find_words(first, ready, std::min<size_t>(fit, 4 * batch_items / code.length()));
        if (!d_starts.empty())
            return deliver(input_items[0], out);
        keep = std::min(keep, behind(ready, code.length()));
    }
    if (ready == change)
        skip_to(change);
    else if (keep > first)
        skip_to(keep);
    else
        wait_for_more(ninput_items[0]);
    return 0;
}

void polar_decoder::find_words(uint64_t from, uint64_t to, size_t most)
{
    const polar_framing& framing = d_current.framing;
    const uint64_t length = framing.code->length();
    d_starts.clear();
    if (framing.word_tag.empty()) {
        for (uint64_t start = framing.word_from(std::max(from, framing.start));
             start + length <= to && d_starts.size() < most; start += framing.step())
            d_starts.push_back(start);
        return;
    }
    get_tags_in_range(d_tags, 0, from, std::max(from, to), pmt::intern(framing.word_tag));
    for (size_t i = 0; i < d_tags.size() && d_starts.size() < most; ++i) {
        // A word that the next tag cuts short is left out.
        if (d_tags[i].offset + length <= (i + 1 < d_tags.size() ? d_tags[i + 1].offset : to))
            d_starts.push_back(d_tags[i].offset);
    }
}

int polar_decoder::deliver(const void* in, std::span<uint8_t> out)
{
    const size_t bits = d_starts.size() * d_decoder->code().payload_bits();
    d_unsent.resize(bits > out.size() ? bits : 0);
    const std::span<uint8_t> payloads = d_unsent.empty() ? out.first(bits) : d_unsent;
    d_crc_ok.resize(d_starts.size());
    if (d_takes_int8)
        decode(static_cast<const int8_t*>(in), payloads);
    else
        decode(static_cast<const float*>(in), payloads);
    d_words += d_starts.size();
    d_failed_words += std::ranges::count(d_crc_ok, 0);
    tag_words();
    consume_each(d_starts.back() + d_decoder->code().length() - nitems_read(0));
    return d_unsent.empty() ? static_cast<int>(bits) : hand_out(out);
}

template <class Soft>
void polar_decoder::decode(const Soft* in, std::span<uint8_t> payloads)
{
    const size_t length = d_decoder->code().length(), total = d_starts.size() * length;
    const uint64_t first = nitems_read(0);
    std::span soft(in + (d_starts.front() - first), total);
    if (d_current.framing.inverted || d_starts.back() + length - d_starts.front() != total) {
        auto& gathered = std::get<std::vector<Soft>>(d_gathered);
        gathered.resize(total);
        for (size_t word = 0; word < d_starts.size(); ++word)
            std::copy_n(in + (d_starts[word] - first), length, &gathered[word * length]);
        if (d_current.framing.inverted)
            for (Soft& value : gathered)
                value = opposite(value);
        soft = gathered;
    }
    d_decoder->decode(soft, payloads, d_crc_ok);
}

void polar_decoder::tag_words()
{
    const fec::polar_code& code = d_decoder->code();
    const uint64_t written = nitems_written(0), bits = code.payload_bits();
    if (d_current.message)
        add_item_tag(0, written, pmt::intern("polar_code"), std::exchange(d_current.message, {}));
    for (size_t word = 0; code.check() && word < d_starts.size(); ++word)
        add_item_tag(0, written + word * bits, d_crc_key, pmt::from_bool(d_crc_ok[word]));

    get_tags_in_range(d_tags, 0, nitems_read(0), d_starts.back() + code.length());
    size_t word = 0;
    for (gr::tag_t& tag : d_tags) {
        while (tag.offset >= d_starts[word] + code.length())
            ++word;
        tag.offset = written + word * bits;
        add_item_tag(0, tag);
    }
}

int polar_decoder::hand_out(std::span<uint8_t> out)
{
    const size_t count = std::min(out.size(), d_unsent.size());
    std::copy_n(d_unsent.begin(), count, out.begin());
    d_unsent.erase(d_unsent.begin(), d_unsent.begin() + count);
    d_needed = d_unsent.empty() ? 1 : 0;
    return static_cast<int>(count);
}

void polar_decoder::skip_to(uint64_t index)
{
    const uint64_t count = index - nitems_read(0);
    if (!d_decoder && d_dropped_items.fetch_add(count) == 0 && count > 0)
        GR_LOG_WARN(d_logger, "dropping input for which no code is known");
    consume_each(static_cast<int>(count));
}

/// Nothing can be done with the `seen` items until more come, or a message does.
void polar_decoder::wait_for_more(int seen)
{
    const input_state in = input();
    d_needed = seen + 1;
    if (in.available > seen)
        return;
    if (in.ended && !d_paced && empty_p(pmt::intern("code")))
        skip_to(nitems_read(0) + seen);
    else if (in.ended || seen == in.capacity)
        std::this_thread::sleep_for(std::chrono::microseconds(500));
}

gr::fec::generic_decoder::sptr polar_fec_decoder(const std::shared_ptr<const fec::polar_code>& code,
                                                 int list_size, bool adaptive)
{
    const auto decoder = std::make_shared<fec::polar_decoder>(code, list_size, adaptive);
    return make_fec_decoder("polar_decoder", code->payload_bits(), code->length(),
                            [decoder](auto soft, auto payload) { decoder->decode(soft, payload); });
}

} // namespace gr::blindrx
