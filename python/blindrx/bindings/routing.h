// What the bindings of the receiver and of the router share.
#pragma once

#include "bindings.h"

#include "receiver/scheduler.h"

namespace gr::blindrx::receiver
{

inline int count_items(const phy::packet_layout& layout, const array<float>& items)
{
    require(items.ndim() == 2 && items.shape(1) == layout.floats() &&
                reinterpret_cast<uintptr_t>(items.data()) % vector_bytes == 0,
            "items must come from a front end of the same link and antennas");
    return items.shape(0);
}

/// An array of floats, each row of which is a `Row`.
template <class Row, class Array>
std::span<Row> rows_as(const Array& values)
{
    const size_t count = py::len(values);
    require(size_t(values.nbytes()) == count * sizeof(Row), "each packet must have ",
            sizeof(Row) / sizeof(float), " values");
    return {reinterpret_cast<Row*>(const_cast<float*>(values.data())), count};
}

} // namespace gr::blindrx::receiver

void bind_routing(py::module& kernels);
void bind_predictor(py::module& kernels);
