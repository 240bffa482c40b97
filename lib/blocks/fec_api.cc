#include <gnuradio/blindrx/blocks/fec_api.h>

#include <mutex>

namespace gr::blindrx
{
namespace
{

/// `generic_work` takes `void*` in early releases of GNU Radio 3.10, and `const void*` in late
/// ones.
template <class Base, class Pointer>
Pointer input_pointer(void (Base::*work)(Pointer, void*));

template <class Base, class Input>
class fec_object : public Base
{
public:
    fec_object(const std::string& name, int input_size, int output_size,
               word_function<Input> function)
        : Base(name), d_input_size(input_size), d_output_size(output_size),
          d_function(std::move(function))
    {
    }

    double rate() override { return double(d_output_size) / d_input_size; }
    int get_input_size() override { return d_input_size; }
    int get_output_size() override { return d_output_size; }

    /// Tells gr-fec that the size is fixed, so that it cuts longer frames into words.
    bool set_frame_size(unsigned int) override { return false; }

    void generic_work(decltype(input_pointer(&Base::generic_work)) in, void* out) override
    {
        // A Companion variable is easily given to two blocks, which run in two threads.
        const std::lock_guard lock(d_mutex);
        d_function({static_cast<const Input*>(in), size_t(d_input_size)},
                   {static_cast<uint8_t*>(out), size_t(d_output_size)});
    }

private:
    int d_input_size, d_output_size;
    word_function<Input> d_function;
    std::mutex d_mutex;
};

} // namespace

gr::fec::generic_encoder::sptr make_fec_encoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<uint8_t> encode)
{
    return std::make_shared<fec_object<gr::fec::generic_encoder, uint8_t>>(
        name, payload_size, coded_size, std::move(encode));
}

gr::fec::generic_decoder::sptr make_fec_decoder(const std::string& name, int payload_size,
                                                int coded_size, word_function<float> decode)
{
    return std::make_shared<fec_object<gr::fec::generic_decoder, float>>(
        name, coded_size, payload_size, std::move(decode));
}

} // namespace gr::blindrx
