id: blindrx_fading_channel
label: MIMO Fading Channel
category: '[Blind RX]/Channel'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: profile
    label: Profile
    dtype: enum
    default: eva
    options: [awgn, flat, epa, eva, etu]
    option_labels: [AWGN, Flat Rayleigh, EPA, EVA, ETU]
-   id: antennas
    label: Antennas
    dtype: int
    default: '2'
-   id: snr_db
    label: SNR (dB)
    dtype: real
    default: '14'
-   id: packet_samples
    label: Input
    dtype: enum
    default: stream
    options: [stream, packets]
    option_labels: [Any stream, Aligned packets]
-   id: doppler_hz
    label: Doppler (Hz)
    dtype: raw
    default: None
    hide: part
-   id: correlation
    label: Antenna Correlation
    dtype: enum
    default: low
    options: [low, medium, high]
    option_labels: [Low, Medium, High]
    hide: part
-   id: seed
    label: Seed
    dtype: int
    default: '0'
    hide: part

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ seed >= 0 }
- ${ doppler_hz is None or 0 <= doppler_hz <= 5000 }

templates:
    imports: from gnuradio import blindrx
    make: |-
        blindrx.fading_channel(
            blindrx.Channel(${link}, '${profile}', ${antennas}, doppler_hz=${doppler_hz}, correlation='${correlation}', seed=${seed}),
            ${snr_db}, ${ str(link) + '.packet_samples' if str(packet_samples) == 'packets' else 0 })
    callbacks:
    - set_snr_db(${snr_db})

documentation: |-
    The channels of TS 36.104 annex B in the time domain, with noise. The SNR is per occupied subcarrier and antenna, for an input whose layers' powers add up to 1. A Doppler of None is the profile's own: 5 Hz for EPA, 70 Hz for EVA and ETU.

    Aligned packets each fade independently and stay aligned, ready for the SC-FDMA Demodulator. Any other stream passes through one continuous fading process and comes out up to 5 samples late.

file_format: 1
