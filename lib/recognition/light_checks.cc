#include "recognition/light_checks.h"

#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace gr::blindrx::recognition
{
namespace
{

/// Further families are heavier, and add more time than evidence.
constexpr size_t most_families = 3;
/// A check with less evidence is not worth its time: a thousand of them give 10 nats.
constexpr float least_evidence = 0.01f;

struct family {
    int fixed_bits;
    float evidence;
};

class planner
{
public:
    planner(const nested_codes& codes, const check_conditions& given)
        : d_length(codes.length), d_given(given), d_shortens(!codes.shortened.empty()),
          d_sent_as(d_length, -1), d_weight(d_length, d_length + 1), d_life(d_length, d_length)
    {
        std::vector<int> earlier_copy(codes.sources.size(), -1);
        for (int sent = 0; sent < std::ssize(codes.sources); ++sent) {
            const int bit = codes.sources[sent];
            if (bit < 0 || bit >= d_length)
                continue;
            earlier_copy[sent] = d_sent_as[bit];
            d_sent_as[bit] = sent;
            d_weight[bit] = 1;
        }
        pair_copies(earlier_copy);
        for (const int bit : codes.shortened)
            d_weight[bit % d_length] = 0;
        for (int rank = 0; rank < std::ssize(codes.order); ++rank)
            d_life[codes.order.rbegin()[rank]] = rank;
        for (int step = 1; step < d_length; step *= 2)
            for (int first = 0; first < d_length; first += 2 * step)
                for (int i = first; i < first + step; ++i)
                    d_life[i + step] = std::min(d_life[i + step], d_life[i]);
    }

    /// The best families of the code with `bits` positions.
    std::vector<family> families(int bits) const
    {
        std::vector<family> found;
        for (int f = 0; f < d_length; ++f)
            if (is_lightest(f, bits) && evidence(least_weight(f)) > 0)
                found.push_back({f, evidence_of_family(f)});
        std::ranges::stable_sort(found, std::greater(), &family::evidence);
        found.resize(std::min(found.size(), most_families));
        return found;
    }

    void add_repeats(float wanted, check_set& found) const
    {
        for (size_t i = 0; i < d_repeats.size() && found.promise < wanted && evidence(2) > 0; ++i) {
            found.checks.push_back({{d_repeats[i].first, d_repeats[i].second}, snr(2)});
            found.promise += evidence(2);
        }
    }

    void add_family(int f, float wanted, check_set& found) const
    {
        std::vector<std::pair<int, int>> lightest;
        for_subsets(f, [&](int fixed) { lightest.emplace_back(weight(f, fixed), fixed); });
        std::ranges::sort(lightest);
        for (const auto& [size, fixed] : lightest) {
            if (found.promise >= wanted || evidence(size) == 0)
                continue;
            std::vector<int> taps;
            for_subsets(d_length - 1 - f, [&, first = fixed](int free) {
                if (d_weight[first | free] == 1)
                    taps.push_back(d_sent_as[first | free]);
            });
            if (usable(taps)) {
                found.checks.push_back({std::move(taps), snr(size)});
                found.promise += evidence(size);
            }
        }
    }

private:
    /// Neighbouring copies give all that strong bits can. Weak ones gain from further pairs.
    void pair_copies(const std::vector<int>& earlier_copy)
    {
        const int reach = d_given.coherent ? 4 : 1;
        for (int sent = int(earlier_copy.size()) - 1; sent >= 0; --sent)
            for (int other = earlier_copy[sent], count = 0; other >= 0 && count < reach;
                 other = earlier_copy[other], ++count)
                if (usable(std::array{other, sent}))
                    d_repeats.emplace_back(other, sent);
    }

    template <class Visit>
    static void for_subsets(int bits, const Visit& visit)
    {
        int subset = 0;
        do
            visit(subset);
        while ((subset = (subset - bits) & bits));
    }

    /// Whether f gives checks, and these are no sums of lighter ones.
    bool is_lightest(int f, int bits) const
    {
        if (d_life[f] < bits)
            return false;
        for (int bit = 1; bit < d_length; bit *= 2)
            if (!(f & bit) && d_life[f | bit] >= bits)
                return false;
        return true;
    }

    /// Shortening takes up to half of the bits.
    int least_weight(int f) const { return d_length >> (std::popcount(unsigned(f)) + d_shortens); }

    int weight(int f, int fixed) const
    {
        int sum = 0;
        for_subsets(d_length - 1 - f, [&](int free) { sum += d_weight[fixed | free]; });
        return sum;
    }

    float evidence_of_family(int f) const
    {
        float sum = 0;
        for_subsets(f, [&](int fixed) { sum += evidence(weight(f, fixed)); });
        return sum;
    }

    bool usable(std::span<const int> taps) const
    {
        return !d_given.coherent ||
               (taps.size() % 2 == 0 && std::reduce(taps.begin(), taps.end()) % 2 == 0);
    }

    float evidence_of(float snr) const { return d_given.coherent ? snr / 2 : energy_evidence(snr); }

    float snr(int weight) const { return std::pow(d_given.strength, float(weight)); }

    float evidence(int weight) const
    {
        if (weight == 0 || weight > d_length)
            return 0;
        float& known = d_evidence[weight];
        if (known < 0)
            known = evidence_of(d_given.heard_words() * snr(weight));
        return known < least_evidence ? 0 : known;
    }

    int d_length;
    check_conditions d_given;
    bool d_shortens;
    /// For each coded bit: its last copy, and what it adds to a check's weight. A punctured bit
    /// makes that too heavy to count.
    std::vector<int> d_sent_as, d_weight;
    /// For each f, the most positions that a code may take while its family holds.
    std::vector<int> d_life;
    std::vector<std::pair<int, int>> d_repeats;
    mutable std::vector<float> d_evidence = std::vector<float>(d_length + 1, -1);
};

} // namespace

float energy_evidence(float snr)
{
    return (snr - std::log1p(snr)) / 2;
}

check_set light_checks(const nested_codes& codes, int bits, const check_conditions& given,
                       float wanted)
{
    require(codes.length > 0 && std::has_single_bit(unsigned(codes.length)),
            "length must be a power of two");
    require(std::ranges::all_of(codes.order, [&](int i) { return i >= 0 && i < codes.length; }) &&
                std::ranges::all_of(codes.shortened, [](int i) { return i >= 0; }),
            "a position is out of range");
    const planner plan(codes, given);
    check_set found{{}, given};
    plan.add_repeats(wanted, found);
    if (found.promise < wanted)
        for (const family& each : plan.families(bits))
            if (found.promise < wanted)
                plan.add_family(each.fixed_bits, wanted, found);
    return found;
}

} // namespace gr::blindrx::recognition
