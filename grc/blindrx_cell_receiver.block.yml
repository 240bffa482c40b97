id: blindrx_cell_receiver
label: Cell Receiver
category: '[Blind RX]'

parameters:
-   id: grants
    label: Grants
    dtype: raw
    default: "blindrx.GrantTable.random(blindrx.Cell({'frame': 'lte', 'bandwidth_prb': 25}))"
-   id: antennas
    label: Antennas
    dtype: int
    default: '1'
-   id: policy
    label: Policy
    dtype: string
    default: cascade
    options: [cascade, adaptive, 'fixed:0', 'fixed:8']
-   id: max_offset
    label: Max Offset (Hz)
    dtype: real
    default: 30e3
    hide: part
-   id: budget
    label: Budget (passes)
    dtype: raw
    default: None
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }
-   id: loss
    label: Loss
    dtype: raw
    default: None
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }
-   id: live
    label: Live Source
    dtype: bool
    default: 'False'
    hide: ${ 'none' if policy.startswith('adaptive') else 'part' }

inputs:
-   label: in
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   id: pdus
    domain: message
    optional: true
-   id: reports
    domain: message
    optional: true

asserts:
- ${ len(grants.rntis) >= 1 }
- ${ 1 <= antennas <= 4 }
- ${ 0 <= max_offset <= 150e3 }

templates:
    imports: from gnuradio import blindrx
    make: blindrx.cell_receiver(${grants}, ${antennas}, ${policy}, ${max_offset}, budget=${budget}, loss=${loss}, live=${live})

documentation: |-
    Decodes an LTE uplink by its grants, which come from an LTE Grants variable. It takes one stream for each antenna, at grants.cell.sample_rate and any gain, finds where the table lies in it, and combines retransmissions.

    Each transport block comes out of pdus once, when it is delivered. Every grant gives a PDU on reports, which is empty unless its CRC holds. The metadata have tti, rnti, status, the allocation, the control bits and the measurements.

    Budget, Loss and Live Source are the limits of the policy adaptive, as on the Iterative Receiver.

file_format: 1
