#include "receiver/delay_model.h"

#include "cache.h"
#include "channel/profiles.h"
#include "phy/lte/dmrs.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include <numbers>
#include <random>

namespace gr::blindrx::receiver
{
namespace
{

using matrix = Eigen::MatrixXd;
using reals = Eigen::ArrayXd;
using phy::lte::cyclic_shifts;

constexpr int basis_size = delay_window::basis_size;
/// Modes with less than this share of the power are dropped: it is the estimator's noise floor.
constexpr double negligible = 1e-6;
/// Delays are in microseconds.
constexpr double delay_step = 0.05;

/// exp(2 pi j `cycles` k), with k counted from the middle of a segment.
Eigen::VectorXcd centred_ramp(int width, double cycles)
{
    Eigen::VectorXcd ramp(width);
    for (int k = 0; k < width; ++k)
        ramp[k] = std::polar(1.0, 2 * std::numbers::pi * cycles * (k - (width - 1) / 2.0));
    return ramp;
}

/// Multiplies the conjugate symmetric vectors that the columns stand for by another.
matrix times(const Eigen::VectorXcd& ramp, const matrix& columns)
{
    return ramp.real().asDiagonal() * columns +
           ramp.imag().asDiagonal() * columns.colwise().reverse();
}

/// a diag(power) a^T
matrix covariance(const matrix& a, const reals& power)
{
    const matrix weighted = a * power.matrix().asDiagonal(), transposed = a.transpose();
    return weighted * transposed;
}

/// Every product goes through here, since each form of Eigen's expressions is compiled anew.
matrix product(const matrix& a, const matrix& b)
{
    return a * b;
}

struct modes {
    reals share;
    matrix vectors;
};

/// The strongest first.
modes modes_of(const matrix& covariance)
{
    const Eigen::SelfAdjointEigenSolver<matrix> solved(covariance);
    const reals share = solved.eigenvalues().reverse() / solved.eigenvalues().sum();
    const int kept = std::min<int>(basis_size, (share > negligible).count());
    return {share.head(kept), solved.eigenvectors().rowwise().reverse().leftCols(kept)};
}

dsp::real_matrix padded(const matrix& values, int columns)
{
    dsp::real_matrix made(values.rows(), columns);
    for (int row = 0; row < values.rows(); ++row)
        for (int i = 0; i < values.cols(); ++i)
            made[row][i] = values(row, i);
    return made;
}

/// Power over `delays`: flat, short and medium channels at every timing, and 3GPP's two long ones
/// near the right timing.
std::vector<reals> profiles_over(const reals& delays)
{
    // Flat across the step, to cover the timings between one profile and the next.
    const auto decaying = [&](double start, double step, double decay) -> reals {
        const reals late = delays - start;
        return (late > -step / 2 - 1e-9).select((-(late - step / 2).max(0) / decay).exp(), 0);
    };
    constexpr double latest_start = 3;
    const auto first_step = [&](double step) { return int(std::ceil((delays[0] + 0.4) / step)); };

    std::vector<reals> profiles{reals::Ones(delays.size())};
    for (int i = first_step(0.25); i * 0.25 <= latest_start; ++i)
        profiles.push_back(decaying(i * 0.25, 0.25, 0.06));
    for (int i = first_step(1); i <= latest_start; ++i)
        profiles.emplace_back(decaying(i, 1, 0.6) + 0.05 * decaying(i, 1, 4));
    for (const char* name : {"eva", "etu"})
        for (int third = -3; third <= 3; ++third) {
            const auto& paths = channel::lte_profiles.at(name);
            reals& power = profiles.emplace_back(reals::Zero(delays.size()));
            for (size_t path = 0; path < paths.delays_ns.size(); ++path) {
                const reals off_path = (delays - third / 3.0 - paths.delays_ns[path] / 1e3) / 0.1;
                power += (-off_path.square() / 2).exp() * std::pow(10, paths.powers_db[path] / 10);
            }
        }
    return profiles;
}

/// A window with its basis at full precision.
struct exact_window : delay_window {
    modes basis;
};

exact_window make_window(int width, double earliest, double latest)
{
    const int count = std::lround((latest - earliest) / delay_step);
    const reals delays = reals::LinSpaced(count, earliest, latest - delay_step);
    matrix steering(width, count);
    for (int i = 0; i < count; ++i) {
        const auto response = centred_ramp(width, -1e-6 * phy::subcarrier_spacing * delays[i]);
        steering.col(i) = response.real() + response.imag();
    }

    exact_window made{{}, modes_of(covariance(steering, reals::Ones(count)))};
    const matrix& basis = made.basis.vectors;
    const matrix in_basis = product(basis.transpose(), steering);
    made.first_mode = {0};
    matrix all(basis.cols(), 0);
    for (const reals& power : profiles_over(delays)) {
        const modes own = modes_of(covariance(in_basis, power));
        all.conservativeResize(Eigen::NoChange, all.cols() + own.share.size());
        all.rightCols(own.share.size()) = own.vectors;
        made.variance.insert(made.variance.end(), own.share.begin(), own.share.end());
        made.first_mode.push_back(all.cols());
    }
    made.variance.resize((all.cols() / basis_size + 2) * basis_size);
    // Reversing a column conjugates the vector that it stands for.
    made.project = padded(basis.colwise().reverse(), basis_size);
    made.to_modes = padded(all, std::ssize(made.variance));
    made.shapes = padded(product(basis, all).transpose(), width);
    return made;
}

/// `count` orthonormal directions, spread over the `space`. Rounding decides which eigenvectors
/// span that, so fixed vectors are projected onto it.
matrix probes_in(const matrix& space, int count)
{
    std::minstd_rand random;
    matrix fixed(space.rows(), count);
    for (auto& value : fixed.reshaped())
        value = 2.0 * random() / std::minstd_rand::max() - 1;
    const matrix probes = product(space, product(space.transpose(), fixed));
    const Eigen::LLT<matrix> gram(product(probes.transpose(), probes));
    return gram.matrixL().solve(matrix(probes.transpose())).transpose();
}

delay_model with_separation(const std::shared_ptr<const exact_window>& window, int layers,
                            int shift)
{
    const auto& [share, basis] = window->basis;
    const int width = basis.rows(), size = basis.cols();
    // Each layer's pilot over the first one's.
    const auto ramp_of = [&](int layer) {
        return centred_ramp(width, double(layer * shift) / cyclic_shifts);
    };
    matrix both(width, layers * size);
    for (int layer = 0; layer < layers; ++layer)
        both.middleCols(layer * size, size) = times(ramp_of(layer), basis);
    const reals variance = share.replicate(layers, 1) * width;
    matrix gram = product(both.transpose(), both);

    // Pilots are close if the strong modes of both have a small singular value. Plain least squares
    // would then amplify the noise, so it assumes an SNR of 20 dB in place of 50.
    constexpr double strong_variance = 1e-3, least_singular_value = 0.6;
    constexpr double close_noise = 1e-2, least_noise = 1e-5;
    constexpr int close_rounds = 3;
    std::vector<int> strong;
    for (int i = 0; i < variance.size(); ++i)
        if (variance[i] > strong_variance)
            strong.push_back(i);
    const Eigen::SelfAdjointEigenSolver<matrix> overlap(matrix(gram(strong, strong)));
    const bool close = overlap.eigenvalues()[0] < least_singular_value * least_singular_value;
    gram.diagonal() += ((close ? close_noise : least_noise) / variance).matrix();
    const matrix solve = Eigen::LLT<matrix>(gram).solve(matrix(both.transpose()));

    const Eigen::SelfAdjointEigenSolver<matrix> leak(covariance(both, variance));
    const int quiet = std::max<int>(layers, (leak.eigenvalues().array() < least_noise).count());
    delay_model model{window};
    model.used_probes = std::min(quiet / layers, delay_model::probes);
    model.extra_rounds = close ? close_rounds : 0;
    const matrix probes =
        probes_in(leak.eigenvectors().leftCols(quiet), layers * model.used_probes);
    for (int layer = 0; layer < layers; ++layer) {
        matrix own = matrix::Zero(width, basis_size + delay_model::probes);
        own.leftCols(size) = solve.middleRows(layer * size, size).transpose();
        own.middleCols(basis_size, model.used_probes) =
            probes.middleCols(layer * model.used_probes, model.used_probes);
        model.separate.push_back(
            padded(times(ramp_of(layer), own.colwise().reverse()), own.cols()));
    }
    return model;
}

} // namespace

std::shared_ptr<const delay_model> delay_model::of(int subcarriers, int layers, int shift)
{
    constexpr int max_width = delay_window::max_width;
    const int segments = (subcarriers + max_width - 1) / max_width;
    const int width = (subcarriers + segments - 1) / segments;
    shift = (shift + cyclic_shifts) % cyclic_shifts;
    // LTE's allocations have 14 segment widths, and two users 11 distances between their shifts.
    static cache<std::array<int, 3>, delay_model> models(14 * 12);
    static cache<std::pair<int, bool>, exact_window> windows(14 * 2);
    return models.get({width, layers, shift}, [&] {
        // Pilots one shift apart are 5.6 microseconds apart, and each user's paths must fit in
        // that.
        const bool adjacent = shift == 1 || shift == cyclic_shifts - 1;
        const auto window = windows.get({width, adjacent}, [&] {
            return adjacent ? make_window(width, -1, 3.6) : make_window(width, -2, 7);
        });
        return with_separation(window, layers, shift);
    });
}

} // namespace gr::blindrx::receiver
