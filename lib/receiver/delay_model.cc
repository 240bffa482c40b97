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

using matrix = Eigen::MatrixXcd;
using reals = Eigen::ArrayXd;
using phy::lte::cyclic_shifts;

constexpr int basis_size = delay_model::basis_size;
/// Modes with less than this share of the power are dropped: it is the estimator's noise floor.
constexpr double negligible = 1e-6;
/// Delays are in microseconds.
constexpr double delay_step = 0.05;

std::complex<double> phasor(double turns)
{
    return std::polar(1.0, 2 * std::numbers::pi * turns);
}

/// a diag(power) a^H
matrix covariance(const matrix& a, const reals& power)
{
    const matrix weighted = a * power.matrix().asDiagonal(), adjoint = a.adjoint();
    return weighted * adjoint;
}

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

dsp::rows to_rows(const matrix& values, int count, int length)
{
    dsp::rows made(count, length);
    for (int row = 0; row < values.rows(); ++row)
        for (int i = 0; i < values.cols(); ++i)
            made.set(row, i, sample(values(row, i)));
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

/// The tables that do not depend on the pilots' shifts.
struct delay_window {
    modes basis;
    delay_model model;
};

delay_window make_window(int width, double earliest, double latest)
{
    const int count = std::lround((latest - earliest) / delay_step);
    const reals delays = reals::LinSpaced(count, earliest, latest - delay_step);
    matrix steering(width, count);
    for (int k = 0; k < width; ++k)
        for (int i = 0; i < count; ++i)
            steering(k, i) = phasor(-1e-6 * phy::subcarrier_spacing * k * delays[i]);

    delay_window made{modes_of(covariance(steering, reals::Ones(count))), {}};
    const matrix& basis = made.basis.vectors;
    const matrix in_basis = product(basis.adjoint(), steering);
    auto& model = made.model;
    model.used_basis = basis.cols();
    model.first_mode = {0};
    matrix all(basis.cols(), 0);
    for (const reals& power : profiles_over(delays)) {
        const modes own = modes_of(covariance(in_basis, power));
        all.conservativeResize(Eigen::NoChange, all.cols() + own.share.size());
        all.rightCols(own.share.size()) = own.vectors;
        model.variance.insert(model.variance.end(), own.share.begin(), own.share.end());
        model.first_mode.push_back(all.cols());
    }
    model.variance.resize((all.cols() / basis_size + 2) * basis_size);
    model.project = to_rows(basis.conjugate(), width, basis_size);
    model.to_modes = to_rows(all.conjugate(), basis_size, std::ssize(model.variance));
    model.shapes = to_rows(product(basis, all).transpose(), all.cols(), width);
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
    const matrix probes = product(space, product(space.adjoint(), fixed));
    const Eigen::LLT<matrix> gram(product(probes.adjoint(), probes));
    return gram.matrixL().solve(matrix(probes.adjoint())).adjoint();
}

delay_model with_separation(const delay_window& window, int layers, int shift)
{
    const auto& [share, basis] = window.basis;
    const int width = basis.rows(), size = basis.cols();
    // Each layer's pilot over the first one's.
    matrix ramps(width, layers), both(width, layers * size);
    for (int layer = 0; layer < layers; ++layer) {
        for (int k = 0; k < width; ++k)
            ramps(k, layer) = phasor(double(layer * shift * k) / cyclic_shifts);
        both.middleCols(layer * size, size) = ramps.col(layer).asDiagonal() * basis;
    }
    const reals variance = share.replicate(layers, 1) * width;
    matrix gram = product(both.adjoint(), both);

    // Pilots are close if the strong modes of both have a singular value below 0.6. Plain least
    // squares would then amplify the noise, so it assumes 20 dB of SNR.
    std::vector<int> strong;
    for (int i = 0; i < variance.size(); ++i)
        if (variance[i] > 1e-3)
            strong.push_back(i);
    const Eigen::SelfAdjointEigenSolver<matrix> overlap(matrix(gram(strong, strong)));
    const bool close = overlap.eigenvalues()[0] < 0.6 * 0.6;
    gram.diagonal() += ((close ? 1e-2 : 1e-5) / variance).matrix();
    const matrix solve = Eigen::LLT<matrix>(gram).solve(matrix(both.adjoint()));

    const Eigen::SelfAdjointEigenSolver<matrix> leak(covariance(both, variance));
    const int quiet = std::max<int>(layers, (leak.eigenvalues().array() < 1e-5).count());
    delay_model model = window.model;
    model.used_probes = std::min(quiet / layers, delay_model::probes);
    model.extra_rounds = close ? 3 : 0;
    const matrix probes =
        probes_in(leak.eigenvectors().leftCols(quiet), layers * model.used_probes);
    for (int layer = 0; layer < layers; ++layer) {
        matrix own = matrix::Zero(width, basis_size + delay_model::probes);
        own.leftCols(size) = solve.middleRows(layer * size, size).transpose();
        own.middleCols(basis_size, model.used_probes) =
            probes.middleCols(layer * model.used_probes, model.used_probes).conjugate();
        model.separate.push_back(to_rows(ramps.col(layer).asDiagonal() * own, width, own.cols()));
    }
    return model;
}

} // namespace

std::shared_ptr<const delay_model> delay_model::of(int subcarriers, int layers, int shift)
{
    const int segments = (subcarriers + max_width - 1) / max_width;
    const int width = (subcarriers + segments - 1) / segments;
    shift = (shift + cyclic_shifts) % cyclic_shifts;
    // LTE's allocations have 14 segment widths, and two users 11 distances between their shifts.
    static cache<std::array<int, 3>, delay_model> models(14 * 12);
    static cache<std::pair<int, bool>, delay_window> windows(14 * 2);
    return models.get({width, layers, shift}, [&] {
        // Pilots one shift apart are 5.6 microseconds apart, and each user's paths must fit in
        // that.
        const bool adjacent = shift == 1 || shift == cyclic_shifts - 1;
        const auto window = windows.get({width, adjacent}, [&] {
            return adjacent ? make_window(width, -1, 3.6) : make_window(width, -2, 7);
        });
        return with_separation(*window, layers, shift);
    });
}

} // namespace gr::blindrx::receiver
