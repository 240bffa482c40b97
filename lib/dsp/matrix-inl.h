// A complex vector times a small matrix whose rows are those of dsp/rows.h.

#if defined(BLINDRX_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BLINDRX_MATRIX_INL_H
#undef BLINDRX_MATRIX_INL_H
#else
#define BLINDRX_MATRIX_INL_H
#endif

#include "dsp/rows.h"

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
    const dsp::rows& matrix;
    int first_row, rows, first_column, columns;
};

inline submatrix whole(const dsp::rows& matrix)
{
    return {matrix, 0, matrix.count(), 0, matrix.length()};
}

template <int Vectors>
HWY_INLINE void multiply_columns(planar<const float> in, const submatrix& part, int column,
                                 planar<float> out)
{
    // Real and imaginary weights add up apart, which halves the chain of dependent additions.
    complex_vec by_real[Vectors], by_imag[Vectors];
    for (int v = 0; v < Vectors; ++v)
        by_real[v] = by_imag[v] = zero();
    const int half = dsp::half_row(part.matrix.length());
    const float* row = part.matrix[part.first_row] + part.first_column + column;
    for (int i = 0; i < part.rows; ++i, row += 2 * half) {
        const auto real = all(in.real[i]), imag = all(in.real[in.half + i]);
        for (int v = 0; v < Vectors; ++v) {
            const auto entries = load(row + v * lanes, half);
            by_real[v] = mul_add(entries, real, by_real[v]);
            by_imag[v] = mul_add(entries, imag, by_imag[v]);
        }
    }
    for (int v = 0; v < Vectors; ++v)
        store({by_real[v].re - by_imag[v].im, by_real[v].im + by_imag[v].re},
              out.real + column + v * lanes, out.half);
}

/// out[c] = sum over r of in[r] part[r][c]. It writes whole vectors.
inline void multiply(planar<const float> in, const submatrix& part, planar<float> out)
{
    int column = 0;
    for (; column + lanes < part.columns; column += 2 * lanes)
        multiply_columns<2>(in, part, column, out);
    if (column < part.columns)
        multiply_columns<1>(in, part, column, out);
}

} // namespace gr::blindrx::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
