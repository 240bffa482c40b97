// A USRP for the tests, which libuhd loads from UHD_MODULE_PATH. It answers to `type=simulated`.
// With that type UHD's own finders return before they search the network or USB. Further arguments:
//
//   air=PATH         The transmitter writes this file, and the receiver plays it.
//   settings=PATH    Frequencies, gains, antennas and sources are logged here as they are set.
//   absent=1         The device is not found.
//   channels=N       1 or 2 front ends.
//   fixed_clock=HZ   A master clock that cannot be changed, so that rates may be inexact.
//   late_burst=N     The transmitter takes its burst N to be late.
//   stuck=1          The transmitter takes no samples.
//   level, offset, dc                Gain of the path, its frequency offset in Hz, and DC.
//   overflow_at, overflow_length     The receiver drops these samples.
//   silent_from=N                    The receiver delivers no more than about N samples.
#include "streamers.h"

#include <uhd/device.hpp>
#include <uhd/exception.hpp>
#include <uhd/types/ranges.hpp>
#include <uhd/usrp/subdev_spec.hpp>
#include <uhd/utils/static.hpp>

namespace simulated
{

using names = std::vector<std::string>;

class usrp : public uhd::device
{
public:
    explicit usrp(const uhd::device_addr_t& args)
        : d_args(args), d_log(args.get("settings", "/dev/null"))
    {
        _type = USRP;
        _tree = uhd::property_tree::make();
        _tree->create<std::string>("/name").set("Simulated USRP");
        add_motherboard();
        for (const std::string side : {"rx", "tx"}) {
            const int channels = args.cast<int>("channels", 2);
            logged<uhd::usrp::subdev_spec_t>(side + "_subdev_spec",
                                             {channels == 1 ? "A:0" : "A:0 A:1"});
            add<std::vector<size_t>>(side + "_chan_dsp_mapping", {0, 1});
            add<int>(side + "_codecs/A/gains", 0);
            for (int channel = 0; channel < channels; channel++) {
                add_dsp(side + "_dsps/" + std::to_string(channel) + "/");
                add_front_end("dboards/A/" + side + "_frontends/" + std::to_string(channel) + "/");
            }
        }
    }

    uhd::rx_streamer::sptr get_rx_stream(const uhd::stream_args_t& stream) override
    {
        return std::make_shared<receiver>(d_args, d_clock, rate("rx"), stream.channels.size());
    }

    uhd::tx_streamer::sptr get_tx_stream(const uhd::stream_args_t& stream) override
    {
        const std::scoped_lock lock(d_mutex);
        d_transmitter =
            std::make_shared<transmitter>(d_args, d_clock, rate("tx"), stream.channels.size());
        return d_transmitter;
    }

    bool recv_async_msg(uhd::async_metadata_t& message, double timeout) override
    {
        sleep(0.005);
        const std::scoped_lock lock(d_mutex);
        return d_transmitter && d_transmitter->recv_async_msg(message, timeout);
    }

private:
    template <class T>
    uhd::property<T>& add(const std::string& path, const T& value)
    {
        return _tree->create<T>("/mboards/0/" + path).set(value);
    }

    template <class T>
    uhd::property<T>& logged(const std::string& path, const T& value)
    {
        return add(path, value).add_desired_subscriber([this, path](const T& set) {
            if constexpr (std::is_same_v<T, uhd::usrp::subdev_spec_t>)
                d_log << path << '=' << set.to_string() << std::endl;
            else
                d_log << path << '=' << std::fixed << set << std::endl;
        });
    }

    void add_choice(const std::string& path, const names& options)
    {
        add(path + "/options", options);
        logged(path + "/value", options[0]).add_desired_subscriber([=](const std::string& set) {
            if (std::find(options.begin(), options.end(), set) == options.end())
                throw uhd::value_error("no " + set + " at " + path);
        });
    }

    void add_range(const std::string& path, const uhd::meta_range_t& range)
    {
        add(path + "/range", range);
        logged(path + "/value", range.clip(0)).set_coercer([=](double set) {
            return range.clip(set);
        });
    }

    void add_motherboard()
    {
        add<std::string>("name", "Simulated");
        add("tick_rate", d_args.cast<double>("fixed_clock", 30.72e6));
        add("time/now", d_clock.now())
            .set_publisher([this] { return d_clock.now(); })
            .add_desired_subscriber([this](const uhd::time_spec_t& time) { d_clock.set(time); });
        add("time/pps", d_clock.now()).set_publisher([this] {
            return uhd::time_spec_t(d_clock.now().get_full_secs(), 0.0);
        });
        add("time/cmd", uhd::time_spec_t());
        add_choice("clock_source", {"internal", "external"});
        add_choice("time_source", {"internal", "external"});
        add<int>("sensors", 0);
    }

    void add_dsp(const std::string& path)
    {
        const double clock = d_args.cast<double>("fixed_clock", 30.72e6);
        add(path + "rate/range", uhd::meta_range_t(clock / 512, clock));
        add(path + "rate/value", clock).set_coercer([=](double wanted) {
            return clock / std::max(1.0, std::round(clock / wanted));
        });
        add_range(path + "freq", {-clock / 2, clock / 2});
        add(path + "stream_cmd", uhd::stream_cmd_t(uhd::stream_cmd_t::STREAM_MODE_STOP_CONTINUOUS));
    }

    void add_front_end(const std::string& path)
    {
        add<std::string>(path + "name", "Simulated front end");
        add<std::string>(path + "connection", "IQ");
        add(path + "use_lo_offset", false);
        add<int>(path + "sensors", 0);
        add_range(path + "freq", {70e6, 6e9});
        add_range(path + "bandwidth", {200e3, 56e6});
        add_range(path + "gains/PGA", {0, 76, 1});
        add_choice(path + "antenna", {"TX/RX", "RX2"});
    }

    double rate(const std::string& side) const
    {
        return _tree->access<double>("/mboards/0/" + side + "_dsps/0/rate/value").get();
    }

    const uhd::device_addr_t d_args;
    std::ofstream d_log;
    device_clock d_clock;
    std::mutex d_mutex;
    std::shared_ptr<transmitter> d_transmitter;
};

uhd::device_addrs_t find(const uhd::device_addr_t& hint)
{
    if (hint.get("type", "") != "simulated" || hint.has_key("absent"))
        return {};
    return {hint};
}

UHD_STATIC_BLOCK(register_simulated_usrp)
{
    uhd::device::register_device(
        find, [](const uhd::device_addr_t& args) { return std::make_shared<usrp>(args); },
        uhd::device::USRP);
}

} // namespace simulated
