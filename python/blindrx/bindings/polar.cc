#include "bindings.h"

void bind_polar(py::module&, py::module&) {}
