id: blindrx_datagram_deframer
label: Datagram Deframer
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: max_bytes
    label: Longest PDU (bytes)
    dtype: int
    default: '2**26'
    hide: part

inputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

outputs:
-   id: pdus
    domain: message
    optional: true

asserts:
- ${ link.layers >= 1 }
- ${ max_bytes >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.datagram_deframer(${link}, ${max_bytes})

documentation: |-
    Takes a receiver's reports, and gives the PDUs that a Datagram Framer sent. Each comes whole or not at all, with its own metadata, and with rx_packet and rx_snr_db of its last packet.

    The block's attribute dropped counts those that were lost or broken on the way.

file_format: 1
