// What the binding files share. Kernels go into the submodule `kernels`, blocks into the module.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>

namespace py = pybind11;
using namespace py::literals;

/// A C-ordered array. Any other is converted on the way in.
template <class T>
using array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
std::span<const T> view(const array<T>& values)
{
    return {values.data(), static_cast<size_t>(values.size())};
}

template <class T>
std::span<T> mutable_view(array<T>& values)
{
    return {values.mutable_data(), static_cast<size_t>(values.size())};
}

/// Pointers to consecutive rows of an array.
template <class T>
std::vector<T*> rows_of(T* values, size_t first, int count, size_t length)
{
    std::vector<T*> pointers(count);
    for (int row = 0; row < count; ++row)
        pointers[row] = values + (first + row) * length;
    return pointers;
}

/// Runs a kernel while other Python threads go on.
template <class Function>
auto without_gil(const Function& function)
{
    py::gil_scoped_release released;
    return function();
}

void bind_turbo(py::module& blocks, py::module& kernels);
void bind_polar(py::module& blocks, py::module& kernels);
void bind_recognition(py::module& blocks, py::module& kernels);
void bind_offset_scan(py::module& kernels);
void bind_link(py::module& blocks, py::module& kernels);
void bind_channel(py::module& kernels);
void bind_cell(py::module& blocks, py::module& kernels);
void bind_receiver(py::module& kernels);
void bind_link_blocks(py::module& blocks);
void bind_python_block(py::module& kernels);
void bind_radio(py::module& blocks, py::module& kernels);
