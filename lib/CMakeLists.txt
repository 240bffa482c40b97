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

include(${PROJECT_SOURCE_DIR}/cmake/vector_targets.cmake)
choose_vector_targets(gnuradio-blindrx)

install(TARGETS gnuradio-blindrx EXPORT blindrx LIBRARY DESTINATION ${LIBRARY_DIR})
if(NOT SKBUILD)
    set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-blindrx)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
    install(EXPORT blindrx FILE gnuradio-blindrxTargets.cmake NAMESPACE gnuradio::
        DESTINATION ${config_dir})
    install(FILES ${PROJECT_SOURCE_DIR}/cmake/gnuradio-blindrxConfig.cmake
        DESTINATION ${config_dir})
endif()
