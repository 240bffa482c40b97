file(GLOB sources CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(blindrx_python NO_EXTRAS ${sources})
target_link_libraries(blindrx_python PRIVATE gnuradio-blindrx)
target_include_directories(blindrx_python PRIVATE ${PROJECT_SOURCE_DIR}/lib)
# Some builds of GNU Radio blank parts of pybind11's ABI name, and share types only with modules
# that do the same. Its own macro for that needs Doxygen templates, so we read the names from it.
file(READ ${Gnuradio_DIR}/GrPybind.cmake gr_pybind)
string(REGEX MATCHALL "PYBIND11_[A-Z_]+=\"\"" blanked "${gr_pybind}")
target_compile_definitions(blindrx_python PRIVATE ${blanked})
# The bindings only pass arguments on, and compile twice as fast this way.
target_compile_options(blindrx_python PRIVATE -O1)

cmake_path(ABSOLUTE_PATH LIBRARY_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE library)
cmake_path(ABSOLUTE_PATH PACKAGE_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE package)
file(RELATIVE_PATH library_from_package ${package} ${library})
set_target_properties(blindrx_python PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_package}")

install(TARGETS blindrx_python DESTINATION ${PACKAGE_DIR})
install(DIRECTORY ./ DESTINATION ${PACKAGE_DIR}
    PATTERN bindings EXCLUDE PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
