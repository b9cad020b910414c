/* Chooses each token's experts, and sorts the choices by expert. The host never learns the result, so it need
 * not wait, and a captured graph works for any choice. */
#include <float.h>

#include "engine/cuda/module.cuh"

enum { MOST_ROUTING_WARPS = 32 };

struct Candidate {
    float logit;
    unsigned expert;
};

/* A NaN counts as the lowest logit, so that the choices stay distinct and in range whatever the input. */
DEVICE_INLINE Candidate candidate(const float *logits, unsigned expert) {
    return {fmaxf(logits[expert], -FLT_MAX), expert};
}

DEVICE_INLINE bool is_better(Candidate a, Candidate b) {
    return a.logit > b.logit || (a.logit == b.logit && a.expert < b.expert);
}

/* The whole warp finds the best expert, or if there is a `previous` one, the next best after that. */
DEVICE_INLINE Candidate next_best(const float *logits, unsigned n_experts, const Candidate *previous) {
    Candidate best = {-INFINITY, 0};
    for (unsigned expert = threadIdx.x % WARP; expert < n_experts; expert += WARP) {
        Candidate own = candidate(logits, expert);
        if ((!previous || is_better(*previous, own)) && is_better(own, best))
            best = own;
    }
    float logit = warp_max(best.logit);
    return {logit, (unsigned)-warp_max(best.logit == logit ? -(float)best.expert : -INFINITY)};
}

/* The whole warp makes one token's choices. Only its first lane writes. */
DEVICE_INLINE void choose_experts(const GpuRoute &job, unsigned token, unsigned *counts) {
    const GpuRouting &routing = job.routing;
    const float *logits = job.logits + (size_t)token * routing.n_experts;
    unsigned lane = threadIdx.x % WARP, first = token * routing.n_used, end = first + routing.n_used;
    Candidate chosen = next_best(logits, routing.n_experts, NULL);
    float maximum = chosen.logit, total = 0;
    for (unsigned choice = first; choice < end; choice++) {
        if (choice > first)
            chosen = next_best(logits, routing.n_experts, &chosen);
        float weight = expf(chosen.logit - maximum);
        total += weight;
        if (!lane) {
            routing.weights[choice] = weight;
            routing.members[chosen.expert * job.tokens + atomicAdd(&counts[chosen.expert], 1U)] = choice;
        }
    }
    if (!job.normalised) {
        total = 0;
        for (unsigned expert = lane; expert < routing.n_experts; expert += WARP)
            total += expf(candidate(logits, expert).logit - maximum);
        total = warp_sum(total);
    }
    for (unsigned choice = first; !lane && choice < end; choice++)
        routing.weights[choice] /= total;
}

/* There is one thread block. The order of the members and of the tiles varies from run to run, but no
 * product depends on it. */
__global__ static void __launch_bounds__(MOST_ROUTING_WARPS *WARP)
    route_to_experts(KERNEL_ARGUMENT GpuRoute job) {
    __shared__ unsigned counts[GPU_MOST_EXPERTS], tile_count;
    await_previous_kernel();
    const GpuRouting &routing = job.routing;
    for (unsigned expert = threadIdx.x; expert < routing.n_experts; expert += blockDim.x)
        counts[expert] = 0;
    if (!threadIdx.x)
        tile_count = 0;
    __syncthreads();
    for (unsigned token = threadIdx.x / WARP; token < job.tokens; token += blockDim.x / WARP)
        choose_experts(job, token, counts);
    __syncthreads();
    for (unsigned expert = threadIdx.x; expert < routing.n_experts; expert += blockDim.x) {
        unsigned count = counts[expert],
                 tile = count ? atomicAdd(&tile_count, ceil_div(count, GPU_FEW_TOKENS)) : 0;
        for (unsigned done = 0; done < count; done += GPU_FEW_TOKENS)
            routing.tiles[tile++] = {expert, expert * job.tokens + done,
                                     min(count - done, (unsigned)GPU_FEW_TOKENS)};
    }
    __syncthreads();
    for (unsigned tile = tile_count + threadIdx.x; tile < gpu_expert_tiles(&routing, job.tokens);
         tile += blockDim.x)
        routing.tiles[tile] = {0, 0, 0};
}

void gpu_route(Gpu *gpu, const GpuRoute *job) {
    launch(gpu, route_to_experts, 1,
           (job->tokens < MOST_ROUTING_WARPS ? job->tokens : (unsigned)MOST_ROUTING_WARPS) * WARP, *job);
}
