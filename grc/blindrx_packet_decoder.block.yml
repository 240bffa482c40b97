id: blindrx_packet_decoder
label: Packet Decoder
category: '[Blind RX]/Receive'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: turbo_iterations
    label: Turbo Iterations
    dtype: int
    default: '4'
    hide: part

inputs:
-   label: soft
    domain: stream
    dtype: float

outputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }
-   label: posterior
    domain: stream
    dtype: float
    vlen: ${ link.sent_bits }
    optional: true

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= turbo_iterations <= 64 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_decoder(${link}, ${turbo_iterations})

documentation: |-
    Decodes the soft bits of a Soft-PIC Equalizer: rate matching, turbo or polar code, and CRC. It gives one report for each packet, without SNR or EVM.

    The posterior output is the prior of a second equaliser, so that the loop can be unrolled by hand.

file_format: 1
