// Encodes a text, erases every third coded bit, and decodes it.
#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/fec/turbo.h>

#include <iostream>
#include <string>

int main()
{
    namespace fec = gr::blindrx::fec;
    const std::string text = "Kernels need no flowgraph.";
    const fec::turbo_code code(8 * static_cast<int>(text.size()));
    std::vector<uint8_t> bytes(text.begin(), text.end()), bits(code.block_size());
    std::vector<uint8_t> coded(code.coded_size()), decoded(bytes.size());
    fec::unpack_bits(bytes, bits);
    code.encode(bits, coded);

    std::vector<float> soft;
    for (const uint8_t bit : coded)
        soft.push_back(soft.size() % 3 == 0 ? 0.0f : bit ? 1.0f : -1.0f);
    fec::turbo_job job{.soft = soft, .bytes = decoded};
    fec::turbo_decoder(code.block_size()).decode({&job, 1}, {.iterations = 6});
    std::cout << std::string(decoded.begin(), decoded.end()) << '\n';
}
