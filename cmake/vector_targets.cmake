# Kernels need vectors of a fixed size, 128 bits or more.
function(choose_vector_targets library)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
        # SSSE3 is the floor, and AVX2 and AVX-512 are chosen at run time.
        target_compile_definitions(${library} PRIVATE
            "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSSE3|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
        target_compile_options(${library} PRIVATE -mssse3)
    else()
        # The compiler's baseline is the only target: on Arm that is NEON, whose other forms add
        # nothing that we use. Without <sys/auxv.h>, Highway also leaves out its target attributes,
        # which demand AES in release 1.0.3 and keep implicit constructors from inlining vectors'.
        target_compile_definitions(${library} PRIVATE HWY_COMPILE_ONLY_STATIC
            TOOLCHAIN_MISS_SYS_AUXV_H
            "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
    endif()
endfunction()
