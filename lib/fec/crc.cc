#include <gnuradio/blindrx/fec/bits.h>
#include <gnuradio/blindrx/fec/crc.h>
#include <gnuradio/blindrx/require.h>

#include <bit>
#include <charconv>
#include <map>

namespace gr::blindrx::fec
{
namespace
{

const std::map<std::string, crc>& standard_crcs()
{
    static const std::map<std::string, crc> crcs{
        {"crc6", {6, 0x21}},        {"crc8", {8, 0x9B}},        {"crc11", {11, 0x621}},
        {"crc16", {16, 0x1021}},    {"crc24a", {24, 0x864CFB}}, {"crc24b", {24, 0x800063}},
        {"crc24c", {24, 0xB2B117}}, {"crc32", {32, 0x04C11DB7}}};
    return crcs;
}

uint32_t shift_once(uint32_t state, uint32_t aligned_polynomial)
{
    return (state << 1) ^ ((state >> 31) * aligned_polynomial);
}

} // namespace

crc::crc(int width, uint32_t polynomial) : d_width(width), d_polynomial(polynomial)
{
    require(width >= 1 && width <= 32, "a CRC's width must be 1 to 32, not ", width);
    for (uint32_t byte = 0; byte < 256; ++byte) {
        uint32_t state = byte << 24;
        for (auto& table : d_tables) {
            for (int bit = 0; bit < 8; ++bit)
                state = shift_once(state, polynomial << (32 - width));
            table[byte] = state;
        }
    }
}

const crc& crc::named(const std::string& name)
{
    const auto found = standard_crcs().find(name);
    if (found != standard_crcs().end())
        return found->second;
    std::string message = "unknown crc '" + name + "'; choose from";
    for (const auto& known : names())
        message += " " + known;
    throw std::invalid_argument(message);
}

crc crc::parse(const std::string& text)
{
    if (!text.starts_with("0x"))
        return named(text);
    uint64_t terms = 0;
    const char* const end = text.data() + text.size();
    require(std::from_chars(text.data() + 2, end, terms, 16).ptr == end && terms % 2 == 1,
            "the crc '", text, "' is not a polynomial in hexadecimal with a constant term");
    const uint64_t highest = std::bit_floor(terms);
    return {std::countr_zero(highest), static_cast<uint32_t>(terms - highest)};
}

std::vector<std::string> crc::names()
{
    std::vector<std::string> result;
    for (const auto& entry : standard_crcs())
        result.push_back(entry.first);
    return result;
}

uint32_t crc::of_bytes(std::span<const uint8_t> bytes, uint32_t before) const
{
    uint32_t state = before << (32 - d_width);
    for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
        uint32_t next = 0;
        for (int i = 0; i < 4; ++i)
            next ^= d_tables[7 - i][bytes[i] ^ uint8_t(state >> (24 - 8 * i))] ^
                    d_tables[3 - i][bytes[4 + i]];
        state = next;
    }
    for (const uint8_t byte : bytes)
        state = (state << 8) ^ d_tables[0][(state >> 24) ^ byte];
    return state >> (32 - d_width);
}

uint32_t crc::of_bits(std::span<const uint8_t> bits, uint32_t before) const
{
    uint32_t state = before << (32 - d_width);
    for (; bits.size() >= 8; bits = bits.subspan(8))
        state = (state << 8) ^ d_tables[0][(state >> 24) ^ pack_byte(bits.data())];
    for (const uint32_t bit : bits)
        state = shift_once(state ^ (bit << 31), d_polynomial << (32 - d_width));
    return state >> (32 - d_width);
}

} // namespace gr::blindrx::fec
