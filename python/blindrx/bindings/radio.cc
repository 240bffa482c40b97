#include "bindings.h"

void bind_radio(py::module&, py::module&) {}
