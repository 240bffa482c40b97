# Every kernel, without the blocks, so that a cross compiler needs no libraries of its own.
cmake_minimum_required(VERSION 3.22)
project(blindrx-kernels LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(SYSTEM_HEADERS /usr/include CACHE PATH "Where the host has Highway, Eigen and GNU Radio")
include(${root}/cmake/vector_targets.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/lib/*.cc)
list(FILTER sources EXCLUDE REGEX "/lib/blocks/")
add_library(kernels STATIC ${sources})
choose_vector_targets(kernels)
target_include_directories(kernels PUBLIC ${root}/include ${root}/lib)
# On NEON, braces leave a vector as it was. The pattern makes that a wrong answer every time.
target_compile_options(kernels PRIVATE -O1 -ftrivial-auto-var-init=pattern -fno-lifetime-dse
    -Wno-psabi -idirafter${SYSTEM_HEADERS} -isystem${SYSTEM_HEADERS}/eigen3)

add_executable(known_answers known_answers.cpp)
target_link_libraries(known_answers PRIVATE kernels)
target_link_options(known_answers PRIVATE -static)
