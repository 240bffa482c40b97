// A USRP for the tests, which libuhd loads from UHD_MODULE_PATH. It answers to `type=simulated`.
// With that type UHD's own finders return before they search the network or USB. Further arguments:
//
//   model=NAME       B210, X310, N310, N320 or N210: the clocks and channels that it has.
//   master_clock_rate=HZ             As in UHD. Without it a B210 picks one that suits the rate.
//   patient=1        Its clock waits for the host: see `device_clock`.
//   air=PATH         The transmitter writes this file, and the receiver plays it.
//   settings=PATH    Frequencies, gains, antennas and sources are logged here as they are set.
//   progress=PATH    The receiver logs here how many samples it has got through.
//   absent=1         The device is not found.
//   no_firmware=1    Nor is it then, but there is a warning.
//   no_reference=1   Nothing is plugged into the reference input.
//   channels=N       1 or 2 front ends.
//   late_burst=N     The transmitter takes its burst N to be late.
//   stuck=1          The transmitter takes no samples.
//   level, offset, dc                Gain of the path, its frequency offset in Hz, and DC.
//   overflow_at, overflow_length     The receiver drops these samples.
//   silent_from=N                    The receiver delivers no more than about N samples.
#include "streamers.h"

#include <uhd/device.hpp>
#include <uhd/exception.hpp>
#include <uhd/types/ranges.hpp>
#include <uhd/types/sensors.hpp>
#include <uhd/usrp/mboard_eeprom.hpp>
#include <uhd/usrp/subdev_spec.hpp>
#include <uhd/utils/log.hpp>
#include <uhd/utils/static.hpp>

#include <map>

namespace simulated
{

using names = std::vector<std::string>;

/// Each model's master clocks, the default first. A B210 takes any up to `fastest_free_clock`.
const std::map<std::string, std::vector<double>> fixed_clocks{
    {"B210", {}},
    {"X310", {200e6, 184.32e6}},
    {"N310", {125e6, 122.88e6, 153.6e6}},
    {"N320", {245.76e6, 200e6, 250e6}},
    {"N210", {100e6}},
};
/// Shared by the channels.
constexpr double fastest_free_clock = 61.44e6;

class usrp : public uhd::device
{
public:
    explicit usrp(const uhd::device_addr_t& args)
        : d_args(args), d_model(args.get("model", "B210")),
          d_log(args.get("settings", "/dev/null")), d_clock(std::make_shared<device_clock>(args))
    {
        _type = USRP;
        _tree = uhd::property_tree::make();
        _tree->create<std::string>("/name").set("Simulated USRP");
        add_motherboard();
        for (const std::string side : {"rx", "tx"}) {
            const int channels = args.cast<int>("channels", d_model == "N210" ? 1 : 2);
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
        fit_clock(rate("rx"), stream.channels.size());
        return std::make_shared<receiver>(d_args, d_clock, rate("rx"), stream.channels.size());
    }

    uhd::tx_streamer::sptr get_tx_stream(const uhd::stream_args_t& stream) override
    {
        fit_clock(rate("tx"), stream.channels.size());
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

    void add_sensor(const std::string& path, const std::function<bool()>& is_locked)
    {
        _tree->create<uhd::sensor_value_t>("/mboards/0/" + path).set_publisher([=] {
            return uhd::sensor_value_t(path, is_locked(), "locked", "unlocked");
        });
    }

    void add_motherboard()
    {
        const auto& clocks = fixed_clocks.at(d_model);
        const double clock =
            d_args.cast<double>("master_clock_rate", clocks.empty() ? 16e6 : clocks[0]);
        if (clocks.empty() ? clock > fastest_free_clock : !std::ranges::count(clocks, clock))
            throw uhd::value_error("invalid master clock rate");
        add("name", d_model);
        uhd::usrp::mboard_eeprom_t eeprom;
        eeprom["serial"] = "0";
        add("eeprom", eeprom);
        add("tick_rate", clock);
        add("time/now", d_clock->now())
            .set_publisher([this] { return d_clock->now(); })
            .add_desired_subscriber([this](const uhd::time_spec_t& time) { d_clock->set(time); });
        add("time/pps", d_clock->now()).set_publisher([this] {
            return uhd::time_spec_t(d_clock->now().get_full_secs(), 0.0);
        });
        add("time/cmd", uhd::time_spec_t());
        add_choice("clock_source", {"internal", "external"});
        add_choice("time_source", {"internal", "external"});
        add_sensor("sensors/ref_locked", [this] {
            const auto source = _tree->access<std::string>("/mboards/0/clock_source/value").get();
            return source != "internal" && !d_args.has_key("no_reference");
        });
    }

    uhd::property<double>& tick_rate() { return _tree->access<double>("/mboards/0/tick_rate"); }

    /// A B210 picks a clock for the rate unless it was given one, and checks it for its streamers.
    void fit_clock(double rate, size_t channels)
    {
        if (!fixed_clocks.at(d_model).empty())
            return;
        const double fastest = fastest_free_clock / channels;
        if (!d_args.has_key("master_clock_rate"))
            tick_rate().set(rate * std::exp2(std::max(0.0, std::floor(std::log2(fastest / rate)))));
        if (tick_rate().get() > fastest)
            throw uhd::value_error("the master clock rate is too high for " +
                                   std::to_string(channels) + " channels");
    }

    void add_dsp(const std::string& path)
    {
        add(path + "rate/range", uhd::meta_range_t(200e3, 250e6));
        add(path + "rate/value", 1e6).set_coercer([this](double wanted) {
            fit_clock(wanted, 1);
            return tick_rate().get() / std::max(1.0, std::round(tick_rate().get() / wanted));
        });
        add_range(path + "freq", {-15e6, 15e6});
        add(path + "stream_cmd", uhd::stream_cmd_t(uhd::stream_cmd_t::STREAM_MODE_STOP_CONTINUOUS));
    }

    void add_front_end(const std::string& path)
    {
        add<std::string>(path + "name", "Simulated front end");
        add<std::string>(path + "connection", "IQ");
        add(path + "use_lo_offset", false);
        add_sensor(path + "sensors/lo_locked", [] { return true; });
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
    const std::string d_model;
    std::ofstream d_log;
    const std::shared_ptr<device_clock> d_clock;
    std::mutex d_mutex;
    std::shared_ptr<transmitter> d_transmitter;
};

uhd::device_addrs_t find(const uhd::device_addr_t& hint)
{
    if (hint.get("type", "") != "simulated" || hint.has_key("absent"))
        return {};
    if (hint.has_key("no_firmware")) {
        UHD_LOG_WARNING("B200", "The image usrp_b200_fw.hex is missing: run uhd_images_downloader");
        return {};
    }
    return {hint};
}

UHD_STATIC_BLOCK(register_simulated_usrp)
{
    uhd::device::register_device(
        find, [](const uhd::device_addr_t& args) { return std::make_shared<usrp>(args); },
        uhd::device::USRP);
}

} // namespace simulated
