// What the bindings of cells with a table and without one share.
#pragma once

#include "bindings.h"

#include "receiver/transmission.h"

/// To each antenna's samples, which must be equally many.
std::vector<const gr::blindrx::sample*>
pointers_to(const std::vector<array<gr::blindrx::sample>>& antennas);

/// Its fields, and then its payload or None.
py::tuple record_of(const gr::blindrx::receiver::transmission& sent);

void bind_analysis(py::module& kernels);
