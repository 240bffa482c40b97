id: blindrx_packet_router
label: Packet Router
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
-   id: model
    label: Model
    dtype: string
    default: pilot
    options: [pilot, blind, paper, max-min]
-   id: policy
    label: Receiver's Policy
    dtype: string
    default: branch
    options: [branch, 'branch:1,8', 'branch:0,1,8', adaptive]
-   id: network
    label: Own Network
    dtype: string
    default: ''
    hide: part
-   id: file_reads_samples
    label: File Reads Samples
    dtype: bool
    default: 'False'
    hide: ${ 'all' if model in ('pilot', 'blind', 'paper', 'max-min') else 'part' }

inputs:
-   label: packets
    domain: stream
    dtype: byte
    vlen: ${ link.packet_size(antennas) }
-   label: samples
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }
    hide: ${ model in ('pilot', 'max-min') or not (file_reads_samples or model in ('blind', 'paper')) }

outputs:
-   label: route
    domain: stream
    dtype: float
    vlen: ${ 9 }

asserts:
- ${ link.layers >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ policy.startswith('adaptive') or policy.startswith('branch') }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.packet_router(${link}, ${antennas}, ${model}, ${policy}, ${network} or None)

documentation: |-
    Runs a network that gives each packet its probability of decoding in each of R_0 to R_8, and tags it with the first branch that is likely to. Connect the route output to a Branch Switch or an Iterative Receiver, beside the packets.

    Model: pilot reads the Channel Estimator's packets. blind and paper read the aligned samples that go into the SC-FDMA Demodulator, and get an input for each antenna. pilot serves every link, and stands in where no other shipped model does. max-min is a fixed rule. Or give the path of a file from blindrx train; set File Reads Samples if its input is blind or raw, and Own Network (module:Class) if its class is yours.

    Policy: branch chooses between R_0 and R_8, and branch:K,K,... among those listed. adaptive adds no tags.

file_format: 1
