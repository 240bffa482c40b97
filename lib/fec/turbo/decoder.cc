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
#include <cmath>
#include <cstring>
#include <utility>

namespace gr::blindrx::fec
{

using namespace turbo;

namespace
{

/// Channel LLRs are scaled to this mean size. Punctured blocks get more, since their extrinsic LLRs
/// are small beside the channel's. Extrinsic LLRs exceed 100, and so can overrule any other.
constexpr float mean_llr = 14, highest_mean_llr = 40;
constexpr int largest_llr = 63;

/// The knee of the extrinsic scaling, for a block of which this share was received. The best knees
/// measured on BPSK and 64QAM were 7 to 16 at rate 1/3, 7 at 1/2, 4 at 3/4 and 2 at 0.9.
/// Of 1, 2, 4 and 9 times that knee, 4 served the iterative receiver's links best.
int8_t knee_for(float share, bool cautious)
{
    constexpr float cautious_factor = 4;
    return static_cast<int8_t>(
        std::lround(mean_llr * share * share * (cautious ? cautious_factor : 1)));
}

/// Without a CRC, a block has converged once no a posteriori LLR is smaller than this for two
/// sweeps running, one of each code. At 32, a few more blocks of hard decisions fail than with all
/// iterations run. At 48 none did, of 800,000 noisy, faded, punctured and hard ones.
constexpr int converged_llr = 48;
/// So many rows show most blocks to be in doubt, which spares reading the rest.
constexpr int sample_rows = 8;

/// Under a CRC, a longer warm-up repays its cost by stopping a block sooner.
int warm_up_steps(const layout& layout, const turbo_options& options)
{
    return !options.stop ? 8 : layout.steps < 64 ? 16 : 24;
}

/// A window learns its state from parity bits. A short warm-up meets too few of them in most
/// punctured blocks, and a long one above rate 2/3.
bool needs_full_warm_up(size_t erasures, size_t size, const turbo_options& options)
{
    return (options.stop ? 2 : 8) * erasures > size;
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

/// What a call needs only while it runs. A cell has blocks of a hundred sizes, whose decoders share
/// one of these so that it stays in the cache.
struct workspace {
    std::array<constituent, 2> codes;
    std::vector<state_rows> scratch;
    rows spare;
    /// In natural order, a coded block for each slot: its input, and whatever is in transit.
    aligned_vector<int8_t> channel, blocks;

    static workspace& of_this_thread(int steps, size_t block_bytes)
    {
        thread_local workspace own;
        for (constituent& code : own.codes)
            code.resize(steps);
        own.spare.resize(steps);
        own.scratch.resize(std::max<size_t>(own.scratch.size(), steps));
        for (auto* each : {&own.channel, &own.blocks})
            each->resize(std::max(each->size(), block_bytes));
        return own;
    }
};

} // namespace

class turbo_decoder::engine
{
public:
    engine(int block_size, int least_slots)
        : d_shared_layout(layout::shared(block_size, least_slots)), d_layout(*d_shared_layout),
          d_size(block_size), d_coded_size(stream(3)),
          d_stride(round_up(d_coded_size, row_lanes) | row_lanes),
          d_offsets(d_layout.offsets(d_stride))
    {
    }

    int state_size() const { return d_size + sizeof(float); }
    int block_size() const { return d_size; }
    int slots() const { return d_layout.slots; }

    void decode(std::span<turbo_job> jobs, const turbo_options& options)
    {
        check(jobs, options);
        d_options = options;
        d_work = &workspace::of_this_thread(d_layout.steps, size_t(d_layout.slots) * d_stride);
        if (options.stop && !(d_precheck && d_precheck->serves(*options.stop, options.crc_span)))
            d_precheck = crc_precheck::shared(d_layout, *options.stop, options.crc_span);
        for (constituent& code : d_work->codes)
            code.warm_up_steps = warm_up_steps(d_layout, options);
        d_busy = d_full_warm_up = 0;
        while (d_busy || !jobs.empty()) {
            admit(jobs);
            iterate();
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

    int8_t* channel(int slot) { return &d_work->channel[slot * d_stride]; }
    int8_t* block(int slot) { return &d_work->blocks[slot * d_stride]; }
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
        d_confident &= ~fresh;
        d_upcoming = {};
        if (!waiting.empty())
            d_upcoming = memory_of(waiting.first(std::min<size_t>(slots(), waiting.size())));

        auto& [first, second] = d_work->codes;
        read_rows(channel(0), d_offsets, fresh, first.systematic);
        read_rows(channel(0) + stream(1), d_offsets, fresh, first.parity);
        read_rows(channel(0) + stream(2), d_offsets, fresh, second.parity);
        permute(first.systematic, d_layout.interleave, fresh, second.systematic);
        copy_lanes(first.systematic, fresh, first.input);
        resume(select(fresh, [](const turbo_job& job) { return step_of(job.state) > 0; }));
        for (constituent& code : d_work->codes)
            restart(code, d_layout, fresh);
    }

    void take(turbo_job& job, int slot)
    {
        const std::span coded(channel(slot), d_coded_size);
        const auto [step, counted] =
            job.soft.empty()
                ? quantize(job.soft_int8, mean_llr, largest_llr, coded, highest_mean_llr)
                : quantize(job.soft, mean_llr, largest_llr, coded, highest_mean_llr);
        job.llr_step = step;
        job.iterations = 0;
        job.crc_ok = false;
        d_jobs[slot] = &job;
        const int8_t knee = knee_for(float(counted) / float(d_coded_size), d_options.cautious);
        for (lane_set lanes = d_layout.lanes_of[slot]; lanes; lanes &= lanes - 1)
            d_knees.lane[std::countr_zero(lanes)] = knee;
        d_full_warm_up &= ~d_layout.lanes_of[slot];
        if (d_layout.windows > 2 &&
            needs_full_warm_up(coded.size() - counted, coded.size(), d_options))
            d_full_warm_up |= d_layout.lanes_of[slot];
        for (int code = 0; code < 2; ++code)
            for_tail(d_work->codes[code].tail, code, slot,
                     [&](int8_t& value, int position) { value = coded[position]; });
    }

    void resume(lane_set lanes)
    {
        if (!lanes)
            return;
        for_slots(lanes, [&](int slot) {
            resume_state(d_jobs[slot]->state, channel(slot), d_jobs[slot]->llr_step, block(slot));
        });
        read_rows(block(0), d_offsets, lanes, d_work->spare);
        copy_lanes(d_work->spare, lanes, d_work->codes[0].input);
    }

    /// The next piece of the input that the next `admit` will read.
    const std::byte* upcoming()
    {
        const size_t piece = d_layout.steps * sizeof(row);
        if (d_upcoming.size() < piece)
            return nullptr;
        return std::exchange(d_upcoming, d_upcoming.subspan(piece)).data();
    }

    void iterate()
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
            const auto output = d_busy & soft_output ? sweep_output::parity_posterior
                                : d_options.stop || deciding || (d_busy & d_confident)
                                    ? sweep_output::posterior
                                    : sweep_output::extrinsic;
            sweep(d_work->codes[code], d_layout,
                  {.lanes = d_busy,
                   .full_warm_up = d_full_warm_up,
                   .output = output,
                   .knees = d_knees,
                   .other_input = d_work->codes[1 - code].input,
                   .to_other = code == 0 ? d_layout.interleave : d_layout.deinterleave,
                   .scratch = d_work->scratch,
                   .upcoming = upcoming()});
            if (d_options.stop)
                stop_by_crc(code, deciding);
            else
                stop_by_convergence(code, deciding);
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
            permute(d_work->codes[1].posterior, d_layout.deinterleave, lanes, d_work->spare);
        write_rows(code == 1 ? d_work->spare : d_work->codes[0].posterior, lanes, d_offsets,
                   block(0));
        for_slots(lanes, [&](int slot) { decide(block(slot), d_jobs[slot]->bytes); });
    }

    /// The slots among `lanes` that have no lane in `others`.
    lane_set slots_without(lane_set lanes, lane_set others) const
    {
        for_slots(lanes, [&](int slot) {
            lanes &= ~(others & d_layout.lanes_of[slot] ? d_layout.lanes_of[slot] : 0);
        });
        return lanes;
    }

    /// A job that asks for soft output or for its state gets all its iterations.
    void stop_by_convergence(int code, lane_set deciding)
    {
        lane_set confident = select(d_busy, [](const turbo_job& job) {
            return job.posterior.empty() && job.state.empty();
        });
        for (const int steps : {sample_rows, d_layout.steps})
            if (confident)
                confident = slots_without(confident, doubtful_lanes(d_work->codes[code], confident,
                                                                    steps, converged_llr));
        const lane_set converged = confident & std::exchange(d_confident, confident);
        write_decisions(code, converged | deciding);
        d_busy &= ~converged;
    }

    void stop_by_crc(int code, lane_set deciding)
    {
        const lane_set checked = d_options.stop->may_stop_early() ? d_busy : deciding;
        const lane_set candidates =
            checked ? d_precheck->candidates(d_work->codes[code].posterior, code, checked) : 0;
        write_decisions(code, candidates | deciding);
        for_slots(candidates, [&](int first) {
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
            write_rows(d_work->codes[code].parity_posterior, lanes, d_offsets,
                       block(0) + stream(1 + code));
            tail_rows tail = tail_posterior(d_work->codes[code], lanes);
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
        write_rows(d_work->codes[0].input, lanes, d_offsets, block(0));
        for_slots(lanes, [&](int slot) {
            save_state(block(slot), channel(slot), d_jobs[slot]->llr_step, d_jobs[slot]->state);
        });
    }

    std::shared_ptr<const layout> d_shared_layout;
    const layout& d_layout;
    int d_size, d_coded_size;
    /// An odd number of cache lines, so that the slots do not compete for cache sets.
    int d_stride;
    lane_offsets d_offsets;
    workspace* d_work = nullptr;
    row d_knees{};
    std::shared_ptr<const crc_precheck> d_precheck;

    turbo_options d_options;
    std::array<turbo_job*, row_lanes> d_jobs{};
    /// The lanes in use, and those among them that the last sweep left in no doubt.
    lane_set d_busy = 0, d_confident = 0, d_full_warm_up = 0;
    std::span<const std::byte> d_upcoming;
};

void turbo_options::check() const
{
    require(iterations >= 1 && iterations <= most_iterations, "iterations must be 1 to ",
            most_iterations, ", not ", iterations);
    require(crc_span == 1 || crc_span == 2, "crc_span must be 1 or 2, not ", crc_span);
}

turbo_decoder::turbo_decoder(int block_size) : d_engine(std::make_unique<engine>(block_size, 1)) {}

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
        d_pair_engine = std::make_unique<engine>(d_engine->block_size(), 2);
    d_pair_engine->decode(jobs, options);
}

} // namespace gr::blindrx::fec
