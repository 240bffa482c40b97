#pragma once

#include "bindings.h"

#include "receiver/loop.h"

/// From the stages of reception/user_stages.py by name, which must outlive the result.
gr::blindrx::receiver::user_stages stages_from(const py::dict& stages);

void bind_stages(py::module& kernels);
