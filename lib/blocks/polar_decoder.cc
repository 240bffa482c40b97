// The backlog is GNU Radio's own input buffer, made large and consumed late. Words are decoded
// where they lie, and their tags stay with them.
#include "blocks/polar_decoder.h"
#include "blocks/polar_message.h"
#include <gnuradio/blindrx/require.h>

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>
#include <gnuradio/io_signature.h>

#include <algorithm>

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

constexpr uint8_t inverted = 3, swapped = 4;

/// Makes a word as received into soft bits that are positive for 1.
template <class Soft>
void prepare(std::span<Soft> word, uint8_t reading, const polar_stream& stream)
{
    for (size_t i = 0; stream.hard && i < word.size(); ++i)
        word[i] = word[i] > 0 ? 1 : -1;
    for (size_t i = 0; (reading & swapped) && i + 1 < word.size(); i += 2)
        std::swap(word[i], word[i + 1]);
    for (const size_t part : {0, 1})
        for (size_t i = part; (reading >> part & 1) && i < word.size(); i += 2)
            word[i] = opposite(word[i]);
    for (const int bit : stream.erased)
        word[bit] = 0;
}

} // namespace

std::shared_ptr<polar_decoder> polar_decoder::make(const polar_stream& stream, int list_size,
                                                   bool adaptive, const std::string& soft_type,
                                                   int backlog)
{
    require(soft_type == "float" || soft_type == "int8",
            "soft_type must be 'float' or 'int8', not '", soft_type, "'");
    return gnuradio::make_block_sptr<polar_decoder>(stream, list_size, adaptive,
                                                    soft_type == "int8", backlog);
}

polar_decoder::polar_decoder(const polar_stream& stream, int list_size, bool adaptive,
                             bool takes_int8, int backlog)
    : durable_block("polar_decoder", io_signature::make(1, 1, takes_int8 ? 1 : sizeof(float)),
                    io_signature::make(1, 1, 1)),
      d_list_size(list_size), d_adaptive(adaptive), d_takes_int8(takes_int8),
      d_backlog(backlog ? backlog : (stream.code ? batch_items : default_backlog))
{
    fec::polar_decoder::check_list_size(list_size);
    require(backlog >= 0 && backlog <= max_backlog, "backlog must be 0 to ", max_backlog,
            " items, not ", backlog);
    stream.check();
    adopt({stream, nullptr});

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
        if (has("resumed"))
            resume(count_in(message, "resumed", 0));
        if (has("examined")) {
            const uint64_t examined = count_in(message, "examined", 0);
            d_examined = own_index(examined);
            d_settled = own_index(count_in(message, "settled", examined));
            d_paced = true;
        }
        if (flag_in(message, "finished"))
            d_paced = false;
        if (has("starts"))
            list_words(message);
        if (!has("length") &&
            std::ranges::any_of(std::array{"examined", "finished", "resumed", "starts"}, has))
            return;

        auto stream = polar_stream::from_message(message);
        stream.start = own_index(stream.start);
        while (!d_coming.empty() && d_coming.back().listed.empty() &&
               d_coming.back().stream.start >= stream.start)
            d_coming.pop_back();
        require(d_coming.size() < max_coming, max_coming, " codes already wait for their start");
        d_coming.push_back({stream, message});
    } catch (const std::exception& error) {
        GR_LOG_WARN(d_logger, std::string("ignored a message on port 'code': ") + error.what());
    }
}

void polar_decoder::list_words(const pmt::pmt_t& message)
{
    const auto starts =
        pmt::u64vector_elements(pmt::dict_ref(message, pmt::intern("starts"), pmt::PMT_NIL));
    const auto readings =
        pmt::u8vector_elements(pmt::dict_ref(message, pmt::intern("readings"), pmt::PMT_NIL));
    announcement& latest = d_coming.empty() ? d_current : d_coming.back();
    require(latest.stream.code && latest.stream.listed, "words are listed for no code");
    require(readings.size() == starts.size(), "there must be a reading for each start");
    for (size_t i = 0; i < starts.size(); ++i) {
        require(starts[i] <= INT64_MAX &&
                    (latest.listed.empty() || own_index(starts[i]) > latest.listed.back().start),
                "starts must rise");
        latest.listed.push_back({own_index(starts[i]), readings[i]});
    }
}

uint64_t polar_decoder::own_index(uint64_t index) const
{
    const auto after = d_missed.upper_bound(index);
    return after == d_missed.begin() ? index : index + std::prev(after)->second;
}

void polar_decoder::resume(uint64_t index)
{
    if (index == 0) { // What was said of an earlier stream is void.
        d_coming.clear();
        d_missed.clear();
        if (d_current.stream.listed)
            adopt({});
    }
    d_missed[index] = behind(d_before_start, index);
}

bool polar_decoder::check_topology(int inputs, int outputs)
{
    if (detail())
        d_before_start = taken(0) + input().available;
    return durable_block::check_topology(inputs, outputs);
}

bool polar_decoder::start()
{
    durable_block::start();
    const long writer = detail()->input(0)->buffer()->link()->unique_id();
    if (std::exchange(d_writer, writer) != writer) // Nothing was saved.
        d_before_start = taken(0);
    d_needed = d_unsent.empty() ? 1 : 0;
    return true;
}

void polar_decoder::begin_stream()
{
    d_coming.clear();
    d_unsent.clear();
    d_before_start = d_examined = d_settled = d_tagged = 0;
    d_paced = false;
}

void polar_decoder::adopt(const announcement& next)
{
    d_current = next;
    d_decoder.reset();
    if (next.stream.code)
        d_decoder.emplace(next.stream.code, d_list_size, d_adaptive);
}

polar_decoder::input_state polar_decoder::input() const
{
    const auto reader = detail()->input(0);
    const gr::thread::scoped_lock lock(*reader->mutex());
    const int saved = static_cast<int>(d_before_start + reader->nitems_read() - taken(0));
    return {saved + reader->items_available(), saved + reader->max_possible_items_available(),
            reader->done()};
}

// Asking for more than can ever come would end the block, with words still waiting for a message.
int polar_decoder::needs(int) const
{
    if (!detail() || d_writer < 0)
        return 1;
    const input_state in = input();
    return std::min(d_needed, in.ended ? std::max(in.available, 1) : in.capacity);
}

void polar_decoder::run(int room, const gr_vector_int& available,
                        const gr_vector_const_void_star& in, gr_vector_void_star& out)
{
    produce(0, step(in[0], available[0], {static_cast<uint8_t*>(out[0]), size_t(room)}));
}

int polar_decoder::step(const void* in, int available, std::span<uint8_t> out)
{
    d_needed = 1;
    if (!d_unsent.empty())
        return hand_out(out);

    const uint64_t first = taken(0), end = first + available;
    while (!d_current.listed.empty() && d_current.listed.front().start < first)
        d_current.listed.pop_front();
    for (; d_current.listed.empty() && !d_coming.empty() && d_coming.front().stream.start <= first;
         d_coming.pop_front())
        adopt(d_coming.front());
    const bool changes = !d_coming.empty() && d_current.listed.empty();
    const uint64_t change = changes ? d_coming.front().stream.start : UINT64_MAX;
    const uint64_t expired =
        behind(d_paced ? d_examined : end, std::min(d_backlog, input().capacity / 2));
    const bool waits =
        d_paced && !d_current.stream.listed && !(changes && d_coming.front().stream.listed);
    const uint64_t ready = std::min({end, change, waits ? std::max(d_settled, expired) : end});

    uint64_t keep = std::min(expired, ready);
    if (d_decoder) {
        const fec::polar_code& code = d_decoder->code();
        const size_t fit = std::max<size_t>(1, out.size() / code.payload_bits());
        find_words(first, ready, std::min<size_t>(fit, 4 * batch_items / code.sent_bits()));
        if (!d_found.empty())
            return deliver(in, out);
        keep = std::min(keep, behind(ready, code.sent_bits()));
    }
    if (ready == change)
        skip_to(change);
    else if (keep > first)
        skip_to(keep);
    else
        wait_for_more(available);
    return 0;
}

void polar_decoder::find_words(uint64_t from, uint64_t to, size_t most)
{
    const polar_stream& stream = d_current.stream;
    const uint64_t length = stream.code->sent_bits();
    const uint8_t reading = stream.inverted ? inverted : 0;
    d_found.clear();
    if (stream.listed) {
        auto& listed = d_current.listed;
        for (; !listed.empty() && listed.front().start + length <= to && d_found.size() < most;
             listed.pop_front())
            d_found.push_back(listed.front());
    } else if (stream.word_tag.empty()) {
        for (uint64_t start = stream.word_from(std::max(from, stream.start));
             start + length <= to && d_found.size() < most; start += stream.step())
            d_found.push_back({start, reading});
    } else {
        d_tags = tags_of(0, static_cast<int>(behind(to, from)));
        const pmt::pmt_t key = pmt::intern(stream.word_tag);
        std::erase_if(d_tags, [&](const gr::tag_t& tag) { return !pmt::eq(tag.key, key); });
        for (gr::tag_t& tag : d_tags)
            tag.offset += from;
        for (size_t i = 0; i < d_tags.size() && d_found.size() < most; ++i) {
            // A word that the next tag cuts short is left out.
            if (d_tags[i].offset + length <= (i + 1 < d_tags.size() ? d_tags[i + 1].offset : to))
                d_found.push_back({d_tags[i].offset, reading});
        }
    }
}

int polar_decoder::deliver(const void* in, std::span<uint8_t> out)
{
    const size_t bits = d_found.size() * d_decoder->code().payload_bits();
    d_unsent.resize(bits > out.size() ? bits : 0);
    const std::span<uint8_t> payloads = d_unsent.empty() ? out.first(bits) : d_unsent;
    d_crc_ok.resize(d_found.size());
    if (d_takes_int8)
        decode(static_cast<const int8_t*>(in), payloads);
    else
        decode(static_cast<const float*>(in), payloads);
    d_words += d_found.size();
    d_failed_words += std::ranges::count(d_crc_ok, 0);
    tag_words();
    // After a slip, the next listed word may begin before this one has ended.
    const int used = d_current.stream.listed ? 1 : d_decoder->code().sent_bits();
    take(0, d_found.back().start + used - taken(0));
    return d_unsent.empty() ? static_cast<int>(bits) : hand_out(out);
}

template <class Soft>
void polar_decoder::decode(const Soft* in, std::span<uint8_t> payloads)
{
    const polar_stream& stream = d_current.stream;
    const size_t length = d_decoder->code().sent_bits(), total = d_found.size() * length;
    const uint64_t first = taken(0);
    bool in_place = !stream.hard && stream.erased.empty();
    for (size_t i = 0; i < d_found.size(); ++i)
        in_place &= d_found[i].reading == 0 && d_found[i].start == d_found[0].start + i * length;
    if (in_place) {
        d_decoder->decode(std::span(in + (d_found[0].start - first), total), payloads, d_crc_ok);
        return;
    }
    auto& gathered = std::get<std::vector<Soft>>(d_gathered);
    gathered.resize(total);
    for (size_t i = 0; i < d_found.size(); ++i) {
        const auto own = std::span(gathered).subspan(i * length, length);
        std::copy_n(in + (d_found[i].start - first), length, own.begin());
        prepare(own, d_found[i].reading, stream);
    }
    d_decoder->decode(std::span<const Soft>(gathered), payloads, d_crc_ok);
}

void polar_decoder::tag_words()
{
    const fec::polar_code& code = d_decoder->code();
    const uint64_t written = nitems_written(0), bits = code.payload_bits();
    if (d_current.message)
        add_item_tag(0, written, pmt::intern("polar_code"), std::exchange(d_current.message, {}));
    // Tags cost as much as decoding, mostly in reference counts, so two serve all words.
    std::array<gr::tag_t, 2> crc_tags;
    for (const bool passed : {false, true}) {
        crc_tags[passed].key = d_crc_key;
        crc_tags[passed].value = pmt::from_bool(passed);
    }
    for (size_t i = 0; code.check() && i < d_found.size(); ++i) {
        gr::tag_t& tag = crc_tags[d_crc_ok[i]];
        tag.offset = written + i * bits;
        add_item_tag(0, tag);
    }

    const uint64_t first = taken(0), end = d_found.back().start + code.sent_bits();
    const uint64_t tagged = std::exchange(d_tagged, end);
    size_t i = 0;
    for (gr::tag_t& tag : tags_of(0, static_cast<int>(end - first))) {
        if (first + tag.offset < tagged)
            continue;
        while (first + tag.offset >= d_found[i].start + code.sent_bits())
            ++i;
        tag.offset = written + i * bits;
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
    const uint64_t count = index - taken(0);
    if (!d_decoder && d_dropped_items.fetch_add(count) == 0 && count > 0)
        GR_LOG_WARN(d_logger, "dropping input for which no code is known");
    take(0, static_cast<int>(count));
}

/// Nothing can be done with the `seen` items until more come, or a message does.
void polar_decoder::wait_for_more(int seen)
{
    const input_state in = input();
    d_needed = std::max(seen + 1, in.available);
    if (in.available > seen)
        return;
    const pmt::pmt_t port = pmt::intern("code");
    if (in.ended && !d_paced && empty_p(port)) {
        skip_to(taken(0) + seen);
    } else if (in.ended || seen == in.capacity) {
        // The scheduler would call again at once, since no more items can come. So wait as it does
        // for input: a message ends that, and so does stopping the flowgraph.
        gr::tpb_detail& events = detail()->d_tpb;
        gr::thread::scoped_lock lock(events.mutex);
        if (!std::exchange(events.input_changed, false))
            events.input_cond.timed_wait(lock, boost::posix_time::milliseconds(100));
    }
}

gr::fec::generic_decoder::sptr polar_fec_decoder(const std::shared_ptr<const fec::polar_code>& code,
                                                 int list_size, bool adaptive)
{
    const auto decoder = std::make_shared<fec::polar_decoder>(code, list_size, adaptive);
    return make_fec_decoder("polar_decoder", code->payload_bits(), code->sent_bits(),
                            [decoder](auto soft, auto payload) { decoder->decode(soft, payload); });
}

} // namespace gr::blindrx
