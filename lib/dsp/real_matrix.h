#pragma once

#include "dsp/rows.h"

namespace gr::blindrx::dsp
{

/// Row by row, each padded with zeros to whole vectors.
class real_matrix
{
public:
    real_matrix() = default;
    real_matrix(int rows, int columns) : d_rows(rows), d_columns(columns), d_values(rows * stride())
    {
    }

    int rows() const { return d_rows; }
    int columns() const { return d_columns; }
    ptrdiff_t stride() const { return half_row(d_columns); }
    float* operator[](int row) { return d_values.data() + row * stride(); }
    const float* operator[](int row) const { return d_values.data() + row * stride(); }

private:
    int d_rows = 0, d_columns = 0;
    aligned_vector<float> d_values;
};

} // namespace gr::blindrx::dsp
