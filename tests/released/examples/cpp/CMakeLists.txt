cmake_minimum_required(VERSION 3.22)
project(turbo_round_trip LANGUAGES CXX C)

find_package(gnuradio-blindrx REQUIRED)
add_executable(turbo_round_trip turbo_round_trip.cpp)
target_link_libraries(turbo_round_trip PRIVATE gnuradio::gnuradio-blindrx)
