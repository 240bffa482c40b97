#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace gr::blindrx
{

/// Bytes in the widest vector of any target.
constexpr size_t vector_bytes = 64;

template <class Integer>
constexpr Integer round_up(Integer value, size_t multiple)
{
    return static_cast<Integer>((value + multiple - 1) / multiple * multiple);
}

template <class T>
struct vector_allocator {
    using value_type = T;
    static constexpr std::align_val_t alignment{vector_bytes};

    T* allocate(size_t count)
    {
        return static_cast<T*>(operator new(count * sizeof(T), alignment));
    }
    void deallocate(T* memory, size_t) { operator delete(memory, alignment); }
    bool operator==(const vector_allocator&) const = default;
};

template <class T>
using aligned_vector = std::vector<T, vector_allocator<T>>;

} // namespace gr::blindrx
