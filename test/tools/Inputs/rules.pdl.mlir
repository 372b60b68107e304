pdl.pattern @SwapNegatedDifference : benefit(1) {
  %type = pdl.type
  %a = pdl.operand
  %b = pdl.operand
  %sub = pdl.operation "graph.sub"(%a, %b : !pdl.value, !pdl.value) -> (%type : !pdl.type)
  %difference = pdl.result 0 of %sub
  %neg = pdl.operation "graph.neg"(%difference : !pdl.value) -> (%type : !pdl.type)
  pdl.rewrite %neg {
    %new = pdl.operation "graph.sub"(%b, %a : !pdl.value, !pdl.value) -> (%type : !pdl.type)
    pdl.replace %neg with %new
  }
}
