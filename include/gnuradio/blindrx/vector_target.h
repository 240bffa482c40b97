// Which instruction set the kernels use. The best one is chosen by default.
#pragma once

#include <string>
#include <vector>

namespace gr::blindrx
{

/// The targets that this machine runs, best first: "AVX3" (AVX-512), "AVX2", "SSSE3" or "NEON".
std::vector<std::string> vector_targets();

std::string vector_target();

/// For tests and benchmarks. Call it while no kernel exists: each sizes its scratch for one target.
void use_vector_target(const std::string& name);

} // namespace gr::blindrx
