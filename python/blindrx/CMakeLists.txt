file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(blindrx_python NO_EXTRAS ${sources})
target_link_libraries(blindrx_python PRIVATE gnuradio-blindrx)
# The bindings only pass arguments on, and compile twice as fast this way.
target_compile_options(blindrx_python PRIVATE -O1)

cmake_path(ABSOLUTE_PATH LIBRARY_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE library)
cmake_path(ABSOLUTE_PATH PACKAGE_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE package)
file(RELATIVE_PATH library_from_package ${package} ${library})
set_target_properties(blindrx_python PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_package}")

install(TARGETS blindrx_python DESTINATION ${PACKAGE_DIR})
install(DIRECTORY ./ DESTINATION ${PACKAGE_DIR}
    PATTERN bindings EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
