id: blindrx_transmitter
label: Transmitter
category: '[Blind RX]'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: amplitude
    label: Amplitude
    dtype: real
    default: '0.2'

inputs:
-   label: bytes
    domain: stream
    dtype: byte

outputs:
-   label: out
    domain: stream
    dtype: complex
    multiplicity: ${ link.layers }

asserts:
- ${ link.layers >= 1 }
- ${ 0 < amplitude <= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.transmitter(${link}, ${amplitude})

documentation: |-
    The whole transmitter: Packet Encoder, SC-FDMA Modulator and Burst Framer. Bytes go in, and bursts come out at the link's sample_rate, on one output for each antenna.

    A packet takes the link's payload_bytes, and zeros complete a stream's last packet. File Packet Source sends a file of any length. Amplitude is each output's RMS value, and 0.2 leaves a radio room for the peaks.

file_format: 1
