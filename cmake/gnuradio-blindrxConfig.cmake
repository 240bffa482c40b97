include(CMakeFindDependencyMacro)
find_dependency(Gnuradio 3.10 COMPONENTS blocks fft fec)
include("${CMAKE_CURRENT_LIST_DIR}/gnuradio-blindrxTargets.cmake")
