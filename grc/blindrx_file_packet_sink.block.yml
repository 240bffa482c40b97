id: blindrx_file_packet_sink
label: File Packet Sink
category: '[Blind RX]/Radio'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: path
    label: File
    dtype: file_save
    default: received.bin

inputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

asserts:
- ${ link.layers >= 1 }
- ${ len(path) > 0 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.file_packet_sink(${link}, ${path})

documentation: |-
    Takes a receiver's reports, and writes the file that blindrx tx or a File Packet Source sent, as soon as its length and hash prove it whole. Repeats fill each other's holes.

    If the flowgraph stops first, the missing packets are listed on the console and what arrived is kept. That never replaces an earlier file: it gets .partial in its name instead.

file_format: 1
