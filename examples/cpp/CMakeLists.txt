cmake_minimum_required(VERSION 3.22)
project(decode_subframe LANGUAGES CXX C)

find_package(gnuradio-blindrx 0.2 REQUIRED)
add_executable(decode_subframe decode_subframe.cpp)
target_link_libraries(decode_subframe PRIVATE gnuradio::gnuradio-blindrx)
