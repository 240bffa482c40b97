id: blindrx_branch_switch
label: Branch Switch
category: '[Blind RX]/Routing'

parameters:
-   id: link
    label: Link
    dtype: raw
    default: blindrx.Link.load('paper')
-   id: antennas
    label: Antennas
    dtype: int
    default: '2'
-   id: branches
    label: Branches
    dtype: int_vector
    default: '[0, 8]'

inputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }
-   label: route
    domain: stream
    dtype: float
    vlen: ${ 9 }
    optional: true

outputs:
-   label: order
    domain: stream
    dtype: byte
-   label: branch
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }
    multiplicity: ${ len(branches) }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ len(branches) >= 1 and list(branches) == sorted(set(branches) & set(range(9))) }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.branch_switch(${link}, ${antennas}, ${branches})

documentation: |-
    Fans packets out to parallel receivers by their branch tag, which may come on either input. A packet goes to the first of the branches that is at least its tag, or else to the last.

    Connect the order output to a Packet Merge.

file_format: 1
