id: blindrx_packet_payloads
label: Packet Payloads
category: '[Blind RX]/Receive'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')

inputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

outputs:
-   label: bytes
    domain: stream
    dtype: byte

asserts:
- ${ link.layers >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_payloads(${link})

documentation: |-
    Takes a receiver's reports, and gives the bytes of the payloads that pass their CRC, one user's after the other's. A packet's tags move to its first byte.

file_format: 1
