#include "bindings.h"

void bind_link(py::module&, py::module&) {}
