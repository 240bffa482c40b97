# Today's example, the released one, and a flowgraph of every block that has a factory.
cmake_minimum_required(VERSION 3.22)
project(installed_headers LANGUAGES CXX C)

find_package(Gnuradio REQUIRED COMPONENTS blocks fft fec)
find_package(gnuradio-blindrx REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_subdirectory(../../../examples/cpp today)
add_subdirectory(../../released/examples/cpp released)
add_executable(flowgraphs flowgraphs.cpp)
target_link_libraries(flowgraphs PRIVATE gnuradio::gnuradio-blindrx gnuradio::gnuradio-blocks)
