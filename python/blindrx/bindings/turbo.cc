#include "bindings.h"

void bind_turbo(py::module&, py::module&) {}
