# A coding agent for tests. It does what the last ACT-word of a prompt says, and writes all that it
# is sent to `heard` in its working folder. Its arguments are a marker and a manner.
marker=$1 manner=$2 turn=

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
result() { send "\"id\":$1,\"result\":$2"; }
error() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{$1}}"; }
chunk() { update "\"sessionUpdate\":\"agent_$1_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$2\"}"; }
say() { chunk message "$1"; }
end() { result "$turn" "{\"stopReason\":\"${1:-end_turn}\"}"; }
option() { printf '{"optionId":"%s","name":"%s","kind":"%s"}' "$1" "$1" "$1"; }
ask() {
    update "\"sessionUpdate\":\"tool_call\",\"toolCallId\":\"t\",\"title\":\"Tidy up\",\"kind\":\"$1\",\"rawInput\":{\"command\":\"$2\"},\"content\":[$3]"
    send "\"id\":\"ask\",\"method\":\"session/request_permission\",\"params\":{\"sessionId\":\"s\",\"toolCall\":{\"toolCallId\":\"t\"},\"options\":[$(option allow_always),$(option allow_once),$(option reject_once)]}"
}

act() {
    case $1 in
    hello*) say "Hello "; say "${1#hello}."; end ;;
    think) chunk thought "Pondering"; say "<think>Musing</think>Thought it over."; end ;;
    work)
        say "Looking."
        update '"sessionUpdate":"tool_call","toolCallId":"w","title":"List","kind":"search"'
        update '"sessionUpdate":"tool_call_update","toolCallId":"w","status":"completed","content":[{"type":"content","content":{"type":"text","text":"raw listing"}}]'
        say "Found it."; end ;;
    env) tr '\0' '\n' </proc/$$/environ >environment; say "The key is $ITS_KEY."; end ;;
    stream) say "First part. "; read -r _ <gate; say "Second part."; end ;;
    ask) ask execute "rm -r build" ;;
    edit) ask edit patch '{"type":"diff","path":"/a.txt","oldText":"one\ntwo\nend","newText":"one\n2\nend"}' ;;
    huge) ask execute "$(printf '%020000d' 0)" ;;
    linger) sh -c 'sleep 600; :' "$marker" >/dev/null & say "Started."; end ;;
    detach) setsid sh -c 'sleep 600; :' "$marker" >/dev/null & ;;
    wait) sh -c 'sleep 600; :' "$marker" >/dev/null & ;;
    deaf) sleep 600 ;;
    die) echo "out of order" >&2; exit 3 ;;
    fail) error -32603 "quota of $ITS_KEY" ;;
    long) say "Half of it"; end max_tokens ;;
    *) say "Went on."; end ;;
    esac
}

echo "A banner that is no message"
while read -r line; do
    printf '%s\n' "$line" >>heard
    id=$(printf %s "$line" | sed -n 's/.*"id":\("[^"]*"\).*/\1/p')
    case $line in
    *'"initialize"'*)
        [ "$manner" = forgetful ] && loads=false || loads=true
        [ "$manner" = mute ] || result "$id" "{\"protocolVersion\":1,\"agentCapabilities\":{\"loadSession\":$loads}}" ;;
    *'"session/new"'*)
        if [ "$manner" = stranger ]; then error -32000 "Sign in"; else result "$id" '{"sessionId":"s"}'; fi ;;
    *'"session/load"'*)
        if [ "$manner" = damaged ]; then error -32002 "Gone"; else say "Replayed. "; result "$id" '{}'; fi ;;
    *'"session/cancel"'*) end cancelled ;;
    *'"session/prompt"'*)
        turn=$id
        act "$(printf %s "${line##*What follows is new}" | sed -n 's/.*ACT-\([a-z0-9]*\).*/\1/p')" ;;
    *'"optionId"'*) say "Got $(printf %s "$line" | sed 's/.*"optionId":"\([a-z]*\)_\([a-z]*\)".*/\1 \2/')."; end ;;
    esac
done
