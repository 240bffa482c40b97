id: blindrx_datagram_framer
label: Datagram Framer
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: queue_bytes
    label: Queue (bytes)
    dtype: int
    default: '2**20'
    hide: part

inputs:
-   id: pdus
    domain: message

outputs:
-   label: bytes
    domain: stream
    dtype: byte

asserts:
- ${ link.layers >= 1 }
- ${ queue_bytes >= 1 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.datagram_framer(${link}, ${queue_bytes})

documentation: |-
    Cuts PDUs of any length, with their metadata, into payloads for a Transmitter. A lone PDU leaves at once in a padded packet, and those that wait share packets.

    When the queue is full, further PDUs are dropped and counted in the block's attribute dropped. An empty queue takes a PDU of any length.

file_format: 1
