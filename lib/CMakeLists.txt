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

if(SKBUILD)
    install(TARGETS gnuradio-blindrx LIBRARY DESTINATION ${LIBRARY_DIR})
else()
    # Before 1.0, each minor release may change the ABI. A wheel cannot hold the links that a version
    # needs, and only its own module uses its library.
    set_target_properties(gnuradio-blindrx PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    install(TARGETS gnuradio-blindrx EXPORT blindrx LIBRARY DESTINATION ${LIBRARY_DIR})
    include(CMakePackageConfigHelpers)
    write_basic_package_version_file(gnuradio-blindrxConfigVersion.cmake
        COMPATIBILITY SameMinorVersion)
    set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gnuradio-blindrx)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ TYPE INCLUDE)
    install(EXPORT blindrx FILE gnuradio-blindrxTargets.cmake NAMESPACE gnuradio::
        DESTINATION ${config_dir})
    install(FILES ${PROJECT_SOURCE_DIR}/cmake/gnuradio-blindrxConfig.cmake
        ${CMAKE_CURRENT_BINARY_DIR}/gnuradio-blindrxConfigVersion.cmake
        DESTINATION ${config_dir})
endif()
