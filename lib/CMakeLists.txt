file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(gnuradio-blindrx SHARED ${sources})
target_compile_features(gnuradio-blindrx PUBLIC cxx_std_20)
target_include_directories(gnuradio-blindrx
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gnuradio-blindrx
    PUBLIC gnuradio::gnuradio-runtime gnuradio::gnuradio-fft gnuradio::gnuradio-fec
    PRIVATE hwy::hwy fftw3f::fftw3f Eigen3::Eigen)
target_compile_options(gnuradio-blindrx PRIVATE -fno-semantic-interposition -fno-math-errno)
target_link_options(gnuradio-blindrx PRIVATE LINKER:--no-undefined)

# Kernels need vectors of a fixed size, 128 bits or more. On x86 that is SSSE3 as the floor, with
# AVX2 and AVX-512 chosen at run time. On Arm it is NEON.
target_compile_definitions(gnuradio-blindrx PRIVATE
    "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSSE3|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(gnuradio-blindrx PRIVATE -mssse3)
endif()

install(TARGETS gnuradio-blindrx EXPORT blindrx LIBRARY DESTINATION ${LIBRARY_DIR})
if(NOT SKBUILD)
    set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-blindrx)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
    install(EXPORT blindrx FILE gnuradio-blindrxTargets.cmake NAMESPACE gnuradio::
        DESTINATION ${config_dir})
    install(FILES ${PROJECT_SOURCE_DIR}/cmake/gnuradio-blindrxConfig.cmake
        DESTINATION ${config_dir})
endif()
