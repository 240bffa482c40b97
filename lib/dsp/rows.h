// Complex signals are stored as rows: all real parts, then all imaginary parts, each padded with
// zeros to whole vectors. Arithmetic on them then needs no shuffles and no scalar tail.
#pragma once

#include "aligned.h"

#include <complex>

namespace gr::blindrx
{
using sample = std::complex<float>;
}

namespace gr::blindrx::dsp
{

/// Floats in the widest vector.
constexpr int widest = vector_bytes / sizeof(float);

/// Where the imaginary parts start in a row of `length` values.
constexpr int half_row(int length)
{
    return round_up(length, widest);
}

constexpr int row_floats(int length)
{
    return 2 * half_row(length);
}

/// Rows of one length, all zero at first.
class rows
{
public:
    rows() = default;
    rows(int count, int length) : d_length(length), d_values(count * row_floats(length)) {}

    /// Clears the rows, unless they have this shape already.
    void reshape(int count, int length)
    {
        if (length != d_length || count != this->count())
            d_values.assign(count * row_floats(d_length = length), 0.0f);
    }

    int length() const { return d_length; }
    int count() const { return static_cast<int>(d_values.size()) / row_floats(d_length); }
    float* operator[](int row) { return d_values.data() + row * row_floats(d_length); }
    const float* operator[](int row) const { return d_values.data() + row * row_floats(d_length); }

    sample at(int row, int i) const
    {
        return {(*this)[row][i], (*this)[row][half_row(d_length) + i]};
    }

    void set(int row, int i, sample value)
    {
        (*this)[row][i] = value.real();
        (*this)[row][half_row(d_length) + i] = value.imag();
    }

private:
    int d_length = 1;
    aligned_vector<float> d_values;
};

/// Between a row and `length` interleaved samples.
void to_row(const sample* samples, int length, float* row);
void from_row(const float* row, int length, sample* samples);

/// out = a p + b q over a row. Returns the mean of |out|^2.
float blend(float a, const float* p, float b, const float* q, int length, float* out);

} // namespace gr::blindrx::dsp
