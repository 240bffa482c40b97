// gr-fec has four kinds of block, and tells an object only through the order of its calls which one
// it serves. A frame is a PDU or a tagged packet, and may hold several words.
//
//   stream        calls generic_work for each word, and never set_frame_size.
//   tagged        calls set_frame_size when it is made, and for each frame. Then generic_work once.
//   PDU, packed   calls set_frame_size and generic_work once for each frame, and never asks for the
//                 input size. It drops the bits beyond the last whole byte.
//   PDU of bits   is alike if set_frame_size returns true. If not, it asks for the input size and
//                 goes word by word; its decoder then overruns a buffer with a frame above the MTU.
#include "blocks/fec_api.h"
#include "aligned.h"
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <thread>

namespace gr::blindrx
{
namespace
{

/// `generic_work` takes `void*` in early releases of GNU Radio 3.10, and `const void*` in late
/// ones.
template <class Base, class Pointer>
Pointer input_pointer(void (Base::*work)(Pointer, void*));

/// What a block has told and asked its object.
struct frame {
    const void* object = nullptr;
    /// The payload bits of the frame, or -1 for a single word.
    long bits = -1;
    bool asked_input_size = false, asked_conversion = false;

    /// Only the PDU blocks ask for the conversion while they run.
    bool packed() const { return bits >= 0 && asked_conversion && !asked_input_size; }
};

template <class Base, class Input>
class fec_object : public Base
{
public:
    fec_object(const std::string& name, int payload_size, int coded_size,
               word_function<Input> function)
        : Base(name), d_payload_size(payload_size), d_coded_size(coded_size),
          d_function(std::move(function))
    {
    }

    const char* get_input_conversion() override
    {
        current().asked_conversion = true;
        return Base::get_input_conversion();
    }

protected:
    /// A Companion variable is easily given to two blocks. Each runs in a thread of its own.
    frame& current()
    {
        thread_local frame latest;
        if (latest.object != this)
            latest = {this};
        return latest;
    }

    /// The thread that builds the flowgraph gives a tagged block's MTU, which is no frame.
    void begin_frame(unsigned bits)
    {
        if (std::this_thread::get_id() == d_builder)
            d_tagged = true;
        else
            current().bits = bits;
    }

    int words() { return std::max<int>(1, current().bits / d_payload_size); }

    /// `spare_bits` may follow the last word.
    void require_whole_words(int spare_bits)
    {
        const long bits = current().bits;
        require(bits < 0 || (bits >= d_payload_size && bits % d_payload_size <= spare_bits),
                this->alias(), ": a frame must hold whole words, of ", d_payload_size,
                " payload bits and ", d_coded_size, " coded bits each");
    }

    void convert(const void* in, size_t inputs, void* out, size_t outputs)
    {
        const std::lock_guard lock(d_mutex);
        d_function({static_cast<const Input*>(in), inputs}, {static_cast<uint8_t*>(out), outputs});
    }

    int d_payload_size, d_coded_size;
    std::atomic<bool> d_tagged = false;

private:
    word_function<Input> d_function;
    std::thread::id d_builder = std::this_thread::get_id();
    std::mutex d_mutex;
};

class encoder_object final : public fec_object<gr::fec::generic_encoder, uint8_t>
{
public:
    using fec_object::fec_object;

    /// The packed block sizes its buffer by this, so it allows for the padding.
    double rate() override
    {
        const int coded_size = d_tagged ? d_coded_size : round_up(d_coded_size, 8);
        return std::nextafter(double(coded_size) / d_payload_size, INFINITY);
    }

    bool set_frame_size(unsigned bits) override
    {
        begin_frame(bits);
        return false;
    }

    int get_input_size() override
    {
        current().bits = -1;
        return d_payload_size;
    }

    /// Zeros fill the last byte of a packed frame.
    int get_output_size() override
    {
        return round_up(words() * d_coded_size, current().bits < 0 || d_tagged ? 1 : 8);
    }

    void generic_work(decltype(input_pointer(&generic_encoder::generic_work)) in,
                      void* out) override
    {
        const int coded = words() * d_coded_size, padded = get_output_size();
        require_whole_words(0);
        require(!current().packed() || padded % 8 == 0, alias(),
                ": a packed block cannot share this object with a tagged one");
        convert(in, size_t(words()) * d_payload_size, out, coded);
        std::fill_n(static_cast<uint8_t*>(out) + coded, padded - coded, 0);
    }
};

class decoder_object final : public fec_object<gr::fec::generic_decoder, float>
{
public:
    using fec_object::fec_object;

    /// gr-fec rounds its product with the coded bits down, so it is never below the exact ratio.
    double rate() override
    {
        const double nearest = double(d_payload_size) / d_coded_size;
        const bool low = std::fma(nearest, d_coded_size, -d_payload_size) < 0;
        return low ? std::nextafter(nearest, INFINITY) : nearest;
    }

    /// For a part of a word, false makes gr-fec refuse the frame before it copies anything.
    bool set_frame_size(unsigned bits) override
    {
        begin_frame(bits);
        return bits % d_payload_size == 0;
    }

    int get_input_size() override
    {
        current().asked_input_size = true;
        return words() * d_coded_size;
    }

    int get_output_size() override { return words() * d_payload_size; }

    void generic_work(decltype(input_pointer(&generic_decoder::generic_work)) in,
                      void* out) override
    {
        // The encoder's padding, up to 7 coded bits, shows as spare payload bits.
        const bool packed = current().packed();
        require_whole_words(packed ? 7 * d_payload_size / d_coded_size : 0);
        require(!packed || get_output_size() % 8 == 0, alias(), ": ", get_output_size(),
                " payload bits are not whole bytes, so packed mode would drop some");
        convert(in, size_t(words()) * d_coded_size, out, get_output_size());
    }
};

} // namespace

gr::fec::generic_encoder::sptr make_fec_encoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<uint8_t> encode)
{
    return std::make_shared<encoder_object>(name, payload_size, coded_size, std::move(encode));
}

gr::fec::generic_decoder::sptr make_fec_decoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<float> decode)
{
    return std::make_shared<decoder_object>(name, payload_size, coded_size, std::move(decode));
}

} // namespace gr::blindrx
