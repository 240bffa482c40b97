id: blindrx_packet_merge
label: Packet Merge
category: '[Blind RX]/Routing'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: branches
    label: Number of Branches
    dtype: int
    default: '2'

inputs:
-   label: order
    domain: stream
    dtype: byte
-   label: branch
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }
    multiplicity: ${ branches }

outputs:
-   label: reports
    domain: stream
    dtype: byte
    vlen: ${ link.report_size }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= branches <= 9 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_merge(${link}, ${branches})

documentation: |-
    Puts the reports of parallel receivers back in the order that the Branch Switch gives. It waits only for the branch that has the next packet.

file_format: 1
