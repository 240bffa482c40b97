#include "bindings.h"

void bind_recognition(py::module&, py::module&) {}
