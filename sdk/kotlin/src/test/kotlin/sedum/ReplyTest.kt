package sedum

import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineStart
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.buildJsonObject
import kotlinx.serialization.json.jsonObject
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertIs
import kotlin.test.assertTrue

class ReplyTest {
    @Test
    fun `emoji and NUL cross in both directions`() = withModel("tiny") { model ->
        assertEquals(AWKWARD, model.detokenize(model.tokenize(AWKWARD)))
        val request = ChatRequest {
            user(AWKWARD)
            responseFormat = ResponseFormat.regex(AWKWARD)
        }
        model.newSession().use { session ->
            assertEquals(AWKWARD, session.chat(request).text.toList().joinToString(""))
            val file = scratch().resolve("saved")
            session.save(file, AWKWARD)
            assertEquals(AWKWARD, session.restore(file))
        }
        val failure = assertFailsAs(ErrorKind.NOT_FOUND) { Model.open(fixture("absent 🚀")) }
        assertContains(failure.message, "absent 🚀")
    }

    @Test
    fun `a reply that is not read holds nothing`() = withSession("endless") { session ->
        session.chat(endless)
        assertAnswers(session)
    }

    @Test
    fun `leaving a stream half way cancels it`() = withSession("endless") { session ->
        val reply = session.chat(endless)
        reply.text.first()
        assertAnswers(session)
        assertEquals("cancelled", reply.await().finishReason)
    }

    @Test
    fun `a collector that throws frees the session`() = withSession("endless") { session ->
        assertFailsWith<ArithmeticException> {
            session.chat(endless).text.collect { throw ArithmeticException() }
        }
        assertAnswers(session)
    }

    @Test
    fun `a session is busy only until its job is cancelled`() = withSession("endless") { session ->
        repeat(20) {
            val hasBegun = CompletableDeferred<Unit>()
            val job = launch {
                session.chat(endless).text.collect {
                    hasBegun.complete(Unit)
                    awaitCancellation()
                }
            }
            hasBegun.await()
            assertFailsAs(ErrorKind.BUSY) { session.chat(brief).await() }
            job.cancel()
            assertAnswers(session)
        }
    }

    @Test
    fun `a collector can cancel and go on to another reply`() = withSession("endless") { session ->
        val reply = session.chat(endless)
        var isFirst = true
        reply.text.collect {
            if (isFirst) {
                isFirst = false
                reply.cancel()
                assertAnswers(session)
            }
        }
        assertEquals("cancelled", reply.await().finishReason)
    }

    @Test
    fun `a reply that is longer than its queue arrives whole`() = withSession("tiny") { session ->
        val reply = session.chat(endless.copy { maxTokens = 1000 })
        assertEquals(reply.text.toList().joinToString(""), reply.await().text)
        assertEquals(1000, reply.await().usage.completionTokens)
        assertFailsWith<IllegalStateException> { reply.events.first() }
    }

    @Test
    fun `a reply can be cancelled before it starts`() = withSession("endless") { session ->
        assertEquals("cancelled", session.chat(endless).apply { cancel() }.await().finishReason)
        assertFailsWith<IllegalStateException> { session.chat(endless).apply { close() }.await() }
    }

    @Test
    fun `a reply that is cancelled unread takes no later turn`() = withSession("endless") {
        val first = it.chat(endless).apply { cancel() }
        it.chat(endless).text.first {
            assertEquals("cancelled", first.await().finishReason)
            true
        }
    }

    @Test
    fun `a paused reply can be cancelled or resumed`() = withModel("tiny") { model ->
        model.newSession().use { session ->
            model.pause()
            val reply = session.chat(brief)
            val paused = async(start = CoroutineStart.UNDISPATCHED) { reply.await() }
            delay(200)
            assertFalse(paused.isCompleted)
            reply.cancel()
            assertEquals("cancelled", paused.await().finishReason)
            model.setThreads(1)
            model.resume()
            assertAnswers(session)
        }
    }

    @Test
    fun `a request chooses an adapter`() = withModel("tiny") { model ->
        model.newSession().use { session ->
            val request = brief.copy { adapter = "mine" }
            model.addAdapter("mine", fixture("adapter"))
            assertEquals("length", session.chat(request).await().finishReason)
            model.removeAdapter("mine")
            assertFailsAs(ErrorKind.INVALID_ARGUMENT) { session.chat(request).await() }
        }
    }

    @Test
    fun `a model cannot be its own draft`() = withModel("tiny") { model ->
        assertFailsAs(ErrorKind.INVALID_ARGUMENT) { model.setDraft(model) }
        model.setDraft(null)
    }

    @Test
    fun `every typed key is one that the engine knows`() = withSession("tiny") { session ->
        val request = brief.copy {
            stop = listOf("never said")
            topK = 40
            topP = 0.9
            minP = 0.01
            repetitionPenalty = 1.1
            presencePenalty = 0.1
            frequencyPenalty = 0.1
            seed = -1
            topLogprobs = 2
            templateVariables = buildJsonObject { put("enable_thinking", JsonPrimitive(false)) }
            truncate = true
            restart = false
            route = Route.LOCAL
            isPrivate = true
            promptCacheKey = "ann"
            reasoningEffort = "none"
        }
        val reply = session.chat(request)
        val logprobs = reply.events.toList().filterIsInstance<Event.Logprobs>()
        assertEquals(List(8) { 2 }, logprobs.map { it.rivals.size })
        assertTrue(logprobs.all { it.logprob < 0 })
        assertEquals(-1, reply.await().seed)
    }

    @Test
    fun `other keys go to the engine as they are`() = withSession("tiny") { session ->
        val reply = session.chat(brief.copy { json["novel"] = JsonPrimitive(1) })
        val failure = assertFailsAs(ErrorKind.INVALID_ARGUMENT) { reply.text.first() }
        assertContains(failure.message, "novel")
    }

    @Test
    fun `half of an emoji becomes the replacement character`() = withModel("tiny") { model ->
        val half = "🚀".take(1)
        assertEquals("🚀 \uFFFD a\uFFFD", model.detokenize(model.tokenize("🚀 $half a$half")))
        val request = brief.copy { responseFormat = ResponseFormat.regex(half) }
        assertEquals("\uFFFD", model.newSession().use { it.chat(request).await().text })
    }

    @Test
    fun `a message keeps the reasoning, calls and privacy of its completion`() {
        val done = """{"reasoning": "Hmm.", "private": true,
            "tool_calls": [{"id": "1", "name": "look", "arguments": {}}]}"""
        val expected = """{"role": "assistant", "content": "", "reasoning_content": "Hmm.",
            "private": true, "tool_calls": [
            {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}]}"""
        val message = Completion(Json.parseToJsonElement(done).jsonObject).message
        assertEquals(Json.parseToJsonElement(expected), message.json)
    }

    @Test
    fun `kinds from a newer engine are tolerated`() {
        assertEquals("?", assertIs<Event.Unknown>(eventOf(99, "?".encodeToByteArray())).data)
        assertEquals(ErrorKind.UNKNOWN, ErrorKind.of(99))
    }
}
