// A complex vector times a small real matrix.

#if defined(BLINDRX_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_MATRIX_INL_H
#undef BLINDRX_MATRIX_INL_H
#else
#define BLINDRX_MATRIX_INL_H
#endif

#include "dsp/real_matrix.h"

#include "simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::simd::HWY_NAMESPACE
{

/// Complex values in memory, the imaginary parts `half` floats after the real ones.
template <class Float>
struct planar {
    Float* real;
    int half;
};

struct submatrix {
    const dsp::real_matrix& matrix;
    int first_row, rows, first_column, columns;
};

inline submatrix whole(const dsp::real_matrix& matrix)
{
    return {matrix, 0, matrix.rows(), 0, matrix.columns()};
}

template <int Vectors>
HWY_INLINE void multiply_columns(planar<const float> in, const submatrix& part, int column,
                                 planar<float> out)
{
    // Eight sums side by side hide the latency of an addition, so few columns take several rows.
    constexpr int together = 4 / Vectors;
    complex_vec sums[together][Vectors];
    for (auto& each : sums)
        for (auto& sum : each)
            sum = zero();
    const ptrdiff_t stride = part.matrix.stride();
    const float* const first = part.matrix[part.first_row] + part.first_column + column;
    const auto add_row = [&](int row, complex_vec* to) HWY_ATTR {
        const complex_vec weight{all(in.real[row]), all(in.real[in.half + row])};
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
            to[v] = mul_add(weight, hn::LoadU(floats, first + row * stride + v * lanes), to[v]);
    };
    int row = 0;
    for (; row + together <= part.rows; row += together)
#pragma GCC unroll 4
        for (int i = 0; i < together; ++i)
            add_row(row + i, sums[i]);
    for (; row < part.rows; ++row)
        add_row(row, sums[0]);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
        for (int i = 1; i < together; ++i)
            sums[0][v] = sums[0][v] + sums[i][v];
        store(sums[0][v], out.real + column + v * lanes, out.half);
    }
}

/// out[c] = sum over r of in[r] part[r][c]. It writes whole vectors.
inline void multiply(planar<const float> in, const submatrix& part, planar<float> out)
{
    int column = 0;
    for (; column + 3 * lanes < part.columns; column += 4 * lanes)
        multiply_columns<4>(in, part, column, out);
    if (column + lanes < part.columns) {
        multiply_columns<2>(in, part, column, out);
        column += 2 * lanes;
    }
    if (column < part.columns)
        multiply_columns<1>(in, part, column, out);
}

/// out[k] = ((1 + j) in[k] + (1 - j) in[length - 1 - k]) / 2, for a `length` of 8 or more.
///
/// A conjugate symmetric vector is the fold of a real one: the sum of its two parts. The map is
/// symmetric, so a product with that vector is also the fold's product with the real one.
inline void fold(planar<const float> in, int length, planar<float> out)
{
    const hn::CappedTag<float, 8> some;
    constexpr int step = hn::MaxLanes(decltype(some)());
    const auto half = hn::Set(some, 0.5f);
    for (int next = 0; next < length; next += step) {
        const int k = std::min(next, length - step), mirror = length - step - k;
        const auto re = hn::LoadU(some, in.real + k), im = hn::LoadU(some, in.real + in.half + k);
        const auto far_re = hn::Reverse(some, hn::LoadU(some, in.real + mirror));
        const auto far_im = hn::Reverse(some, hn::LoadU(some, in.real + in.half + mirror));
        hn::StoreU(((re + far_re) - (im - far_im)) * half, some, out.real + k);
        hn::StoreU(((im + far_im) + (re - far_re)) * half, some, out.real + out.half + k);
    }
}

} // namespace gr::blindrx::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
