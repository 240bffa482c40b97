// Runs jobs through the slots of a row. A slot whose block is done takes the next job, so blocks at
// different iterations share a sweep and none waits for another.
#include "aligned.h"
#include "fec/quantize.h"
#include <gnuradio/blindrx/fec/turbo.h>
#include <gnuradio/blindrx/require.h>

#include "fec/turbo/constituent.h"
#include "fec/turbo/crc_precheck.h"
#include "fec/turbo/rows.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

namespace gr::blindrx::fec
{

using namespace turbo;

namespace
{

/// Channel LLRs are scaled to this mean size. Punctured blocks get more, since their extrinsic LLRs
/// are small beside the channel's. Extrinsic LLRs reach 96, and so can overrule any other.
constexpr float mean_llr = 14, highest_mean_llr = 40;
constexpr int largest_llr = 63;

/// How much of a sweep's extrinsic LLRs to pass on. Doubting the first and trusting the last speeds
/// up convergence. Under a CRC, blocks at different iterations share a sweep, and so one value.
int eighths_for(int sweep, const turbo_options& options)
{
    if (options.stop || options.iterations < 5)
        return 6;
    return sweep < 3 ? 5 : sweep < 2 * options.iterations - 4 ? 6 : 7;
}

/// Under a CRC, good edges repay their cost by stopping a block sooner.
int warm_up_steps(const layout& layout, const turbo_options& options)
{
    return !options.stop ? 8 : layout.steps < 64 ? 16 : 24;
}

/// A window learns its state from parity bits. A short warm-up meets too few of them in most
/// punctured blocks, and a long one above rate 2/3.
bool needs_rehearsal(std::span<const int8_t> coded, const turbo_options& options)
{
    return (options.stop ? 2 : 8) * count_erasures(coded) > coded.size();
}

/// The soft values of the first job, and of those after it as far as they follow in memory.
std::span<const std::byte> memory_of(std::span<const turbo_job> jobs)
{
    std::span<const std::byte> all;
    for (const turbo_job& job : jobs) {
        const auto own = job.soft.empty() ? std::as_bytes(job.soft_int8) : std::as_bytes(job.soft);
        if (!all.empty() && own.data() != all.data() + all.size())
            break;
        all = {all.empty() ? own.data() : all.data(), all.size() + own.size()};
    }
    return all;
}

/// A state is the second code's extrinsic LLRs, then their step as a float.
void save_state(const int8_t* input, const int8_t* systematic, float step, std::span<int8_t> state)
{
    const size_t size = state.size() - sizeof step;
    for (size_t i = 0; i < size; ++i)
        state[i] = input[i] - systematic[i];
    std::memcpy(&state[size], &step, sizeof step);
}

/// Zero if there is nothing to resume from.
float step_of(std::span<const int8_t> state)
{
    float step = 0;
    if (!state.empty())
        std::memcpy(&step, state.last(sizeof step).data(), sizeof step);
    return step;
}

/// Old LLRs shrink to fit a coarser step, but never grow: they must not outweigh the new ones.
void resume_state(std::span<const int8_t> state, const int8_t* systematic, float step,
                  int8_t* input)
{
    const size_t size = state.size() - sizeof step;
    const float old_step = step_of(state);
    const int16_t gain = old_step < step ? 128 * old_step / step : 128;
    for (size_t i = 0; i < size; ++i) {
        const int16_t sum = systematic[i] + (int16_t(state[i] * gain + 64) >> 7);
        input[i] = std::clamp<int16_t>(sum, -127, 127);
    }
}

/// Zeros pass every CRC, and a bit that nothing is known of is decided as zero.
bool rests_on_evidence(std::span<const uint8_t> bytes, const int8_t* posterior)
{
    return std::ranges::any_of(bytes, [](uint8_t byte) { return byte != 0; }) ||
           count_erasures({posterior, 8 * bytes.size()}) == 0;
}

} // namespace

class turbo_decoder::engine
{
public:
    engine(const turbo_code& code, int least_slots)
        : d_size(code.block_size()), d_coded_size(code.coded_size()), d_layout(code, least_slots),
          d_stride(round_up(d_coded_size, row_lanes) | row_lanes),
          d_offsets(d_layout.offsets(d_stride)), d_codes{constituent(d_layout.steps),
                                                         constituent(d_layout.steps)},
          d_scratch(d_layout.steps), d_spare(d_layout.steps), d_channel(d_layout.slots * d_stride),
          d_blocks(d_channel.size())
    {
    }

    int state_size() const { return d_size + sizeof(float); }
    int block_size() const { return d_size; }
    int slots() const { return d_layout.slots; }

    void decode(std::span<turbo_job> jobs, const turbo_options& options)
    {
        check(jobs, options);
        d_options = options;
        if (options.stop && !(d_sieve && d_sieve->serves(*options.stop, options.crc_span)))
            d_sieve.emplace(d_layout, *options.stop, options.crc_span);
        for (constituent& code : d_codes)
            code.warm_up_steps = warm_up_steps(d_layout, options);
        d_busy = d_rehearsed = 0;
        for (int round = 0; d_busy || !jobs.empty(); round = (round + 1) % options.iterations) {
            admit(jobs);
            iterate(round);
        }
    }

private:
    void check(std::span<const turbo_job> jobs, const turbo_options& options) const
    {
        require(jobs.size() % options.crc_span == 0, "crc_span 2 needs an even number of blocks");
        for (const turbo_job& job : jobs) {
            const int soft = job.soft.empty() ? job.soft_int8.size() : job.soft.size();
            require(soft == d_coded_size && std::ssize(job.bytes) == d_size / 8 &&
                        (job.state.empty() || std::ssize(job.state) == state_size()) &&
                        (job.posterior.empty() || std::ssize(job.posterior) == d_coded_size),
                    "a job's buffers do not fit block_size ", d_size);
        }
    }

    int8_t* channel(int slot) { return &d_channel[slot * d_stride]; }
    int8_t* block(int slot) { return &d_blocks[slot * d_stride]; }
    int stream(int index) const { return index * (d_size + 4); }

    template <class Function>
    void for_slots(lane_set lanes, const Function& function) const
    {
        for (lanes &= d_layout.first_windows; lanes; lanes &= lanes - 1)
            function(d_layout.slot_of[std::countr_zero(lanes)]);
    }

    template <class Predicate>
    lane_set select(lane_set lanes, const Predicate& holds) const
    {
        lane_set result = 0;
        for_slots(lanes,
                  [&](int slot) { result |= holds(*d_jobs[slot]) ? d_layout.lanes_of[slot] : 0; });
        return result;
    }

    /// Calls `function(value in the rows, position in the coded block)` for one code's tail bits.
    template <class Function>
    void for_tail(tail_rows& tail, int code, int slot, const Function& function) const
    {
        const int lane = std::countr_zero(d_layout.lanes_of[slot] & d_layout.last_windows);
        for (int step = 0; step < tail_steps; ++step) {
            function(tail.systematic[step].lane[lane], tail_position(d_size, code, step, 0));
            function(tail.parity[step].lane[lane], tail_position(d_size, code, step, 1));
        }
    }

    /// Gives free slots to the first of `waiting`, once enough are free to pay for the transposes.
    void admit(std::span<turbo_job>& waiting)
    {
        if (waiting.empty() || std::popcount(d_busy) > row_lanes * 3 / 4)
            return;
        lane_set fresh = 0;
        for_slots(~d_busy, [&](int slot) {
            if (waiting.empty())
                return;
            take(waiting.front(), slot);
            waiting = waiting.subspan(1);
            fresh |= d_layout.lanes_of[slot];
        });
        d_busy |= fresh;
        d_upcoming = {};
        if (!waiting.empty())
            d_upcoming = memory_of(waiting.first(std::min<size_t>(slots(), waiting.size())));

        auto& [first, second] = d_codes;
        read_rows(channel(0), d_offsets, fresh, first.systematic);
        read_rows(channel(0) + stream(1), d_offsets, fresh, first.parity);
        read_rows(channel(0) + stream(2), d_offsets, fresh, second.parity);
        permute(first.systematic, d_layout.interleave, fresh, second.systematic);
        copy_lanes(first.systematic, fresh, first.input);
        resume(select(fresh, [](const turbo_job& job) { return step_of(job.state) > 0; }));
        for (constituent& code : d_codes)
            restart(code, d_layout, fresh);
    }

    void take(turbo_job& job, int slot)
    {
        const std::span coded(channel(slot), d_coded_size);
        job.llr_step = job.soft.empty()
                           ? quantize(job.soft_int8, mean_llr, largest_llr, coded, highest_mean_llr)
                           : quantize(job.soft, mean_llr, largest_llr, coded, highest_mean_llr);
        job.iterations = 0;
        job.crc_ok = false;
        d_jobs[slot] = &job;
        d_rehearsed &= ~d_layout.lanes_of[slot];
        if (d_layout.windows > 2 && needs_rehearsal(coded, d_options))
            d_rehearsed |= d_layout.lanes_of[slot];
        for (int code = 0; code < 2; ++code)
            for_tail(d_codes[code].tail, code, slot,
                     [&](int8_t& value, int position) { value = coded[position]; });
    }

    void resume(lane_set lanes)
    {
        if (!lanes)
            return;
        for_slots(lanes, [&](int slot) {
            resume_state(d_jobs[slot]->state, channel(slot), d_jobs[slot]->llr_step, block(slot));
        });
        read_rows(block(0), d_offsets, lanes, d_spare);
        copy_lanes(d_spare, lanes, d_codes[0].input);
    }

    /// The next piece of the input that the next `admit` will read.
    const std::byte* upcoming()
    {
        const size_t piece = d_layout.steps * sizeof(row);
        if (d_upcoming.size() < piece)
            return nullptr;
        return std::exchange(d_upcoming, d_upcoming.subspan(piece)).data();
    }

    /// Without a CRC the blocks keep in step, and `round` is the iteration that they are at.
    void iterate(int round)
    {
        const lane_set ending = select(d_busy, [&](turbo_job& job) {
            return ++job.iterations ==
                   (job.max_iterations ? job.max_iterations : d_options.iterations);
        });
        const lane_set soft_output =
            select(ending, [](const turbo_job& job) { return !job.posterior.empty(); });
        const lane_set saving =
            select(ending, [](const turbo_job& job) { return !job.state.empty(); });
        for (int code = 0; code < 2 && d_busy; ++code) {
            const lane_set deciding = code == 1 ? ending & d_busy : 0;
            const bool is_last = deciding == d_busy && !saving;
            sweep(d_codes[code], d_layout,
                  {.lanes = d_busy,
                   .rehearsed = d_rehearsed,
                   .eighths = is_last ? 0 : eighths_for(2 * round + code, d_options),
                   .wants_posterior = d_options.stop || deciding || soft_output,
                   .wants_parity = (d_busy & soft_output) != 0,
                   .other_input = d_codes[1 - code].input,
                   .to_other = code == 0 ? d_layout.interleave : d_layout.deinterleave,
                   .scratch = d_scratch,
                   .upcoming = upcoming()});
            const crc* const stop = d_options.stop;
            const lane_set checked = !stop ? 0 : (stop->may_stop_early() ? d_busy : deciding);
            const lane_set hopeful =
                checked ? d_sieve->sift(d_codes[code].posterior, code, checked) : 0;
            write_decisions(code, hopeful | deciding);
            stop_those_that_pass(hopeful);
        }
        write_posteriors(d_busy & soft_output);
        write_states(d_busy & saving);
        d_busy &= ~ending;
    }

    /// Leaves the a posteriori LLRs in `block(slot)` as well.
    void write_decisions(int code, lane_set lanes)
    {
        if (!lanes)
            return;
        if (code == 1)
            permute(d_codes[1].posterior, d_layout.deinterleave, lanes, d_spare);
        write_rows(code == 1 ? d_spare : d_codes[0].posterior, lanes, d_offsets, block(0));
        for_slots(lanes, [&](int slot) { decide(block(slot), d_jobs[slot]->bytes); });
    }

    void stop_those_that_pass(lane_set lanes)
    {
        for_slots(lanes, [&](int first) {
            if (first % d_options.crc_span != 0)
                return;
            const int end = first + d_options.crc_span;
            uint32_t remainder = 0;
            for (int slot = first; slot < end; ++slot) {
                if (!rests_on_evidence(d_jobs[slot]->bytes, block(slot)))
                    return;
                remainder = d_options.stop->of_bytes(d_jobs[slot]->bytes, remainder);
            }
            for (int slot = first; slot < end && remainder == 0; ++slot) {
                d_jobs[slot]->crc_ok = true;
                d_busy &= ~d_layout.lanes_of[slot];
            }
        });
    }

    /// After `write_decisions`, which has done the systematic stream.
    void write_posteriors(lane_set lanes)
    {
        if (!lanes)
            return;
        for (int code = 0; code < 2; ++code) {
            write_rows(d_codes[code].parity_posterior, lanes, d_offsets,
                       block(0) + stream(1 + code));
            tail_rows tail = tail_posterior(d_codes[code], lanes);
            for_slots(lanes, [&](int slot) {
                for_tail(tail, code, slot,
                         [to = block(slot)](int8_t value, int position) { to[position] = value; });
            });
        }
        for_slots(lanes, [&](int slot) {
            std::copy_n(block(slot), d_coded_size, d_jobs[slot]->posterior.begin());
        });
    }

    void write_states(lane_set lanes)
    {
        if (!lanes)
            return;
        write_rows(d_codes[0].input, lanes, d_offsets, block(0));
        for_slots(lanes, [&](int slot) {
            save_state(block(slot), channel(slot), d_jobs[slot]->llr_step, d_jobs[slot]->state);
        });
    }

    int d_size, d_coded_size;
    layout d_layout;
    /// An odd number of cache lines, so that the slots do not compete for cache sets.
    int d_stride;
    lane_offsets d_offsets;
    std::array<constituent, 2> d_codes;
    std::vector<state_rows> d_scratch;
    rows d_spare;
    std::optional<sieve> d_sieve;
    /// In natural order, a coded block for each slot: its input, and whatever is in transit.
    aligned_vector<int8_t> d_channel, d_blocks;

    turbo_options d_options;
    std::array<turbo_job*, row_lanes> d_jobs{};
    lane_set d_busy = 0, d_rehearsed = 0;
    std::span<const std::byte> d_upcoming;
};

void turbo_options::check() const
{
    require(iterations >= 1 && iterations <= most_iterations, "iterations must be 1 to ",
            most_iterations, ", not ", iterations);
    require(crc_span == 1 || crc_span == 2, "crc_span must be 1 or 2, not ", crc_span);
}

turbo_decoder::turbo_decoder(int block_size)
    : d_engine(std::make_unique<engine>(turbo_code(block_size), 1))
{
}

turbo_decoder::turbo_decoder(turbo_decoder&&) noexcept = default;
turbo_decoder& turbo_decoder::operator=(turbo_decoder&&) noexcept = default;
turbo_decoder::~turbo_decoder() = default;

int turbo_decoder::state_size() const
{
    return d_engine->state_size();
}

int turbo_decoder::batch_size() const
{
    return d_engine->slots();
}

void turbo_decoder::decode(std::span<turbo_job> jobs, const turbo_options& options)
{
    options.check();
    if (options.crc_span <= d_engine->slots())
        return d_engine->decode(jobs, options);
    if (!d_pair_engine)
        d_pair_engine = std::make_unique<engine>(turbo_code(d_engine->block_size()), 2);
    d_pair_engine->decode(jobs, options);
}

} // namespace gr::blindrx::fec
